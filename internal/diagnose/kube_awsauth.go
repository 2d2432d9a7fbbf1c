package diagnose

import (
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/noderole"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

func awsAuthCheck() *Check {
	return &Check{
		Code: awsAuthMappingInvalid,
		Doc: "A node role depends on aws-auth, and aws-auth does not map it correctly. " +
			"The YAML does not parse, the role's row is missing, the ARN has a path or is that of an instance profile, " +
			"or the username or groups are not a node's. It needs a cluster read (readClusters).",
		Quiet:    "An access entry covers the role, or its group is so new that EKS is still adding the mapping.",
		Remedy:   "Correct the row in aws-auth; nodemedic never writes it. Where the cluster takes access entries, one replaces the row.",
		Needs:    []snapshot.Part{snapshot.AwsAuthPart, snapshot.GroupsPart},
		Uses:     []snapshot.Part{snapshot.EntriesPart, snapshot.ProfilesPart},
		Moot:     func(s *snapshot.Snapshot) bool { return s.Cluster.AuthMode == snapshot.API },
		HiddenBy: []finding.Code{nodeRoleGone, nodeRoleUntrusting, noderole.EntryMissing, nodeRoleUnverified},
		Run:      checkAwsAuth,
	}
}

func checkAwsAuth(p *Pass) {
	for _, r := range p.NodeRoles {
		needed := slices.ContainsFunc(r.Claims, func(c noderole.Claim) bool { return c.Group != "" && !c.Requested && !c.Starting && !c.Need.Policy })
		lacksEntry := r.EntryKnown && r.Entry.Missing
		reliesOnAwsAuth := p.Cluster.AuthMode == snapshot.ConfigMap || lacksEntry
		if !needed || !reliesOnAwsAuth {
			continue
		}
		want := nodeMapping(r)
		summary, saw, kind := p.mappingFault(r, want)
		if summary == "" {
			continue
		}
		if !slices.ContainsFunc(r.Claims, func(c noderole.Claim) bool { return !c.Idle }) {
			kind = harmless
		}
		advice := "mapRoles needs the row {rolearn: " + want.ARN + ", username: '" + want.Username + "', groups: [" + strings.Join(want.Groups, ", ") + "]}"
		fix := p.kubectl(finding.Advise(advice), "edit", "--namespace", "kube-system", "configmap", "aws-auth")
		if saw == "" {
			// This also works when there is no aws-auth to edit.
			fix = finding.Advise(advice).Run("eksctl", "create", "iamidentitymapping", "--region", p.Region, "--cluster", p.Name,
				"--arn", want.ARN, "--username", want.Username, "--group", strings.Join(want.Groups, ","))
			saw = "no row of mapRoles names " + want.ARN
		}
		if r.SwappedIn() && r.Mapping != noderole.Mapped {
			fix = finding.Advise("these instances were not launched with this role: put their own instance profile back, and stop whatever swapped it")
		}
		fix = p.unlessAnothers(r.ARN, fix)
		p.Raise(r.ARN, "aws-auth "+summary+" node role "+arn.Name(r.ARN)).Is(kind).Affects(r.Groups...).
			Saw(saw, "the cluster's authentication mode is "+string(p.Cluster.AuthMode)+", and the role has no access entry").Fix(fix)
	}
}

const windowsProxyGroup = "eks:kube-proxy-windows"

// nodeMapping is the row that EKS would write for a role.
func nodeMapping(r noderole.Role) snapshot.RoleMapping {
	named := arn.Parse(r.ARN)
	row := snapshot.RoleMapping{
		ARN: arn.Role(named.Partition, named.Account, arn.Name(r.ARN)), Username: "system:node:{{EC2PrivateDNSName}}",
		Groups: []string{"system:bootstrappers", "system:nodes"},
	}
	needs := func(entry snapshot.EntryType) bool {
		return slices.ContainsFunc(r.Claims, func(c noderole.Claim) bool { return c.Need.Type == entry })
	}
	if needs(snapshot.EC2Windows) {
		row.Groups = append(row.Groups, windowsProxyGroup)
	}
	if needs(snapshot.FargateLinux) {
		row.Groups = append(row.Groups, "system:node-proxier")
	}
	if r.Need.Type == snapshot.FargateLinux || r.Need.Type == snapshot.EC2 {
		row.Username = "system:node:{{SessionName}}"
	}
	return row
}

// mappingFault gives no summary when the mapping works, and no evidence when there is no row to show.
func (p *Pass) mappingFault(r noderole.Role, want snapshot.RoleMapping) (summary, saw string, kind certainty) {
	auth := p.Kube.AwsAuth
	// The authenticator ignores letter case, and the last row for a role wins.
	for _, row := range slices.Backward(auth.Mappings) {
		if !strings.EqualFold(row.ARN, want.ARN) {
			continue
		}
		saw = "its row has the username '" + row.Username + "' and the groups [" + strings.Join(row.Groups, ", ") + "]"
		name, isNode := strings.CutPrefix(row.Username, "system:node:")
		switch {
		case slices.Contains(row.Groups, "system:masters"): // unwise, but it lets any node in
			return "", "", 0
		case !slices.Contains(row.Groups, "system:nodes"):
			return "does not give the group system:nodes to", saw, certain
		case !isNode, name == "", strings.Contains(want.Username, "SessionName") && strings.Contains(name, "EC2PrivateDNSName"):
			return "does not give a node's username to", saw, certain
		case slices.Contains(want.Groups, windowsProxyGroup) && !slices.Contains(row.Groups, windowsProxyGroup):
			return "does not give the group " + windowsProxyGroup + " to", saw + "; Windows nodes join without it, and their pods reach no service", harmless
		}
		return "", "", 0
	}
	if auth.Problem != "" {
		return "does not parse, and so does not map", "mapRoles: " + auth.Problem, certain
	}
	for _, row := range auth.Mappings {
		named := arn.Parse(row.ARN)
		isRolesProfile := p.Profiles[arn.Name(row.ARN)].RoleARN == r.ARN || arn.Name(row.ARN) == arn.Name(r.ARN)
		switch {
		case named.Kind() == "instance-profile" && isRolesProfile:
			return "names an instance profile in place of", "its row names " + row.ARN, certain
		case named.IsRole() && arn.SamePrincipal(row.ARN, r.ARN):
			return "holds a path, which never matches, in the ARN of", "its row names " + row.ARN, certain
		case arn.SamePrincipal(row.ARN, r.ARN):
			return "names a session in place of", "its row names " + row.ARN, certain
		}
	}
	// Where the cluster takes entries, a role with neither is AccessEntryMissing or NodeRoleUnverified.
	if p.Cluster.AuthMode == snapshot.ConfigMap {
		return "does not map", "", certain
	}
	return "", "", 0
}
