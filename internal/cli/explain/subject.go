package explain

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/nodemedic/nodemedic/internal/quote"
)

// step is what to run next.
type step int

const (
	diagnoseCluster step = iota
	// readInside is for a fault that only the cluster's own API shows.
	readInside
	// readNodeLog is for a line of a node's log, of which the whole says more.
	readNodeLog
	admitRole
	readHistory
	// listBudgets is for pods that cannot be evicted, which is no fault of joining.
	listBudgets
)

// subject is what an error is about. The patterns admit only what AWS does in a name, so none can pass for a flag.
type subject struct{ cluster, group, region, instance, role string }

const (
	name   = `[0-9A-Za-z][\w-]*`
	region = `[a-z]{2,4}(?:-[a-z]+)+-\d+`
)

var (
	// The ID of a resource of Terraform's AWS provider, which Pulumi shares.
	providerID = regexp.MustCompile(`(waiting for )?EKS (Node Group|Add-On|Access Entry|Access Policy Association|Fargate Profile|Cluster) \(([^()]+)\)`)
	idParts    = regexp.MustCompile(`^(` + name + `)(?:$|[:#](?:(` + name + `)$)?)`)
	eksARN     = regexp.MustCompile(`arn:aws[\w-]*:eks:(` + region + `):\d{12}:(?:cluster/(` + name + `)|nodegroup/(` + name + `)/(` + name + `))`)
	// eksctl ends a failure with the command that would clean up.
	clusterFlag = regexp.MustCompile(`eksctl delete (?:nodegroup .*?--cluster|cluster .*?--name)=(` + name + `)`)
	regionSign  = regexp.MustCompile(`--region[= ](` + region + `)|\.(` + region + `)\.(?:eks\.amazonaws\.com|compute\.internal)`)
	// CloudFormation's words, and those of a failed update.
	groupName   = regexp.MustCompile(`Nodegroup (` + name + `) failed to stabilize|not joining node group (` + name + `)`)
	instanceID  = regexp.MustCompile(`\b(i-[0-9a-f]{17})\b`)
	refusedRole = regexp.MustCompile(`Role (\w[\w+=,.@-]*) is unauthorized to join`)
)

// captured is the first group that the pattern's first match has filled.
func captured(pattern *regexp.Regexp, text string) string {
	if match := pattern.FindStringSubmatch(text); match != nil {
		return cmp.Or(match[1:]...)
	}
	return ""
}

func subjectOf(text string) subject {
	s := subject{
		cluster: captured(clusterFlag, text), group: captured(groupName, text), region: captured(regionSign, text),
		instance: captured(instanceID, text), role: captured(refusedRole, text),
	}
	if arn := eksARN.FindStringSubmatch(text); arn != nil {
		s.region, s.cluster, s.group = arn[1], cmp.Or(arn[2], arn[3]), cmp.Or(arn[4], s.group)
	}
	if id := providerID.FindStringSubmatch(text); id != nil {
		// A narrow terminal may have cut the ID in two.
		if parts := idParts.FindStringSubmatch(strings.ReplaceAll(id[3], " ", "")); parts != nil {
			s.cluster = parts[1]
			if exists := id[1] != "" && id[2] == "Node Group"; exists { // a group that EKS refused cannot be looked at
				s.group = parts[2]
			}
		}
	}
	return s
}

func (s subject) commands(next step, options Options) []string {
	command := func(words ...string) string {
		if region := cmp.Or(s.region, options.Region); region != "" {
			words = append(words, "--region", region)
		}
		if options.Profile != "" {
			words = append(words, "--profile", options.Profile)
		}
		return "nodemedic " + quote.Shell(words...)
	}
	cluster := cmp.Or(s.cluster, "CLUSTER")
	diagnose := []string{"diagnose", cluster}
	switch {
	case s.group != "":
		diagnose = append(diagnose, "--nodegroup", s.group)
	case s.cluster == "" && s.instance != "":
		diagnose = []string{"diagnose", s.instance}
	}
	switch next {
	case diagnoseCluster:
	case readInside:
		return []string{command(append(diagnose, "--read-cluster")...)}
	case readNodeLog:
		return []string{command(diagnose...), "nodemedic diagnose --node-log FILE  # the node's whole journal or console"}
	case admitRole:
		return []string{command(diagnose...), command("repair", cluster, "--role", cmp.Or(s.role, "ROLE"))}
	case readHistory:
		return []string{command("history", cluster, "--details")}
	case listBudgets:
		return []string{"kubectl get poddisruptionbudgets --all-namespaces"}
	}
	return []string{command(diagnose...)}
}
