package fakeaws

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/wire"
)

var eksService = restService(service{
	denied: restDenied, throttled: restThrottled, crashed: APIError{Status: 500, Code: "ServerException"},
	names: params("name", "nodegroupName", "fargateProfileName", "addonName", "associationId", "principalArn", "resourceArn"),
	needs: eksNeeds,
}, []restOperation{
	{"GET /clusters", "ListClusters", listClusters},
	{"POST /clusters", "CreateCluster", createCluster},
	{"GET /clusters/{name}", "DescribeCluster", inCluster(describeCluster)},
	{"DELETE /clusters/{name}", "DeleteCluster", inCluster(deleteCluster)},
	{"POST /clusters/{name}/update-config", "UpdateClusterConfig", inCluster(updateClusterConfig)},
	{"GET /clusters/{name}/updates", "ListUpdates", inCluster(listUpdates)},
	{"GET /clusters/{name}/updates/{updateId}", "DescribeUpdate", inCluster(describeUpdate)},
	{"GET /clusters/{name}/certificate-authorities", "ListCertificateAuthorities", inCluster(listCertificateAuthorities)},
	{"GET /clusters/{name}/certificate-authorities/{certificateAuthorityId}", "DescribeCertificateAuthority", inCluster(describeCertificateAuthority)},
	{"POST /clusters/{name}/insights", "ListInsights", inCluster(listInsights)},

	{"GET /clusters/{name}/access-entries", "ListAccessEntries", withEntries(listAccessEntries)},
	{"POST /clusters/{name}/access-entries", "CreateAccessEntry", withEntries(createAccessEntry)},
	{"GET /clusters/{name}/access-entries/{principalArn}", "DescribeAccessEntry", withEntries(describeAccessEntry)},
	{"POST /clusters/{name}/access-entries/{principalArn}", "UpdateAccessEntry", withEntries(updateAccessEntry)},
	{"DELETE /clusters/{name}/access-entries/{principalArn}", "DeleteAccessEntry", withEntries(deleteAccessEntry)},
	{"GET /clusters/{name}/access-entries/{principalArn}/access-policies", "ListAssociatedAccessPolicies", withEntries(listAssociatedAccessPolicies)},
	{"POST /clusters/{name}/access-entries/{principalArn}/access-policies", "AssociateAccessPolicy", withEntries(associateAccessPolicy)},
	{"DELETE /clusters/{name}/access-entries/{principalArn}/access-policies/{policyArn}", "DisassociateAccessPolicy", withEntries(disassociateAccessPolicy)},

	{"GET /clusters/{name}/node-groups", "ListNodegroups", inCluster(listNodegroups)},
	{"POST /clusters/{name}/node-groups", "CreateNodegroup", inCluster(createNodegroup)},
	{"GET /clusters/{name}/node-groups/{nodegroupName}", "DescribeNodegroup", inCluster(describeNodegroup)},
	{"DELETE /clusters/{name}/node-groups/{nodegroupName}", "DeleteNodegroup", inCluster(deleteNodegroup)},
	{"POST /clusters/{name}/node-groups/{nodegroupName}/update-version", "UpdateNodegroupVersion", inCluster(updateNodegroupVersion)},
	{"GET /clusters/{name}/fargate-profiles", "ListFargateProfiles", inCluster(listFargateProfiles)},
	{"GET /clusters/{name}/fargate-profiles/{fargateProfileName}", "DescribeFargateProfile", inCluster(describeFargateProfile)},
	{"GET /clusters/{name}/addons", "ListAddons", inCluster(listAddons)},
	{"GET /clusters/{name}/addons/{addonName}", "DescribeAddon", inCluster(describeAddon)},
	{"GET /clusters/{name}/pod-identity-associations", "ListPodIdentityAssociations", inCluster(listPodIdentityAssociations)},
	{"GET /clusters/{name}/pod-identity-associations/{associationId}", "DescribePodIdentityAssociation", inCluster(describePodIdentityAssociation)},

	{"GET /tags/{resourceArn}", "ListTagsForResource", onTags(listTags)},
	{"POST /tags/{resourceArn}", "TagResource", onTags(tagResource)},
	{"DELETE /tags/{resourceArn}", "UntagResource", onTags(untagResource)},
})

type restOperation struct {
	pattern, action string
	answer          operation
}

func restService(s service, operations []restOperation) service {
	s.protocol, s.operations = restProtocol, map[string]operation{}
	for _, o := range operations {
		s.routes = append(s.routes, route{o.pattern, o.action})
		s.operations[o.action] = o.answer
	}
	return s
}

var eksPager = pager{
	token: "nextToken", limit: "maxResults", least: 1, most: 100, usual: 100,
	badToken: "InvalidParameterException", badLimit: "InvalidParameterException",
}

func eksList[T any](r *request, member string, items []T) (wire.Object, error) {
	items, next, err := page(r, eksPager, items)
	return wire.Object{member: items, "nextToken": next}, err
}

func notFound(format string, args ...any) error {
	return fail(404, "ResourceNotFoundException", format, args...)
}

func invalidParameter(format string, args ...any) error {
	return fail(400, "InvalidParameterException", format, args...)
}

func invalidRequest(format string, args ...any) error {
	return fail(400, "InvalidRequestException", format, args...)
}

func inUse(format string, args ...any) error {
	return fail(409, "ResourceInUseException", format, args...)
}

type clusterOperation func(*request, *account.Cluster) (wire.Object, error)

func inCluster(answer clusterOperation) operation {
	return func(r *request) (wire.Object, error) {
		cluster := r.region.Cluster(r.param("name"))
		if cluster == nil {
			return nil, notFound("No cluster found for name: %s.", r.param("name"))
		}
		return answer(r, cluster)
	}
}

func listFargateProfiles(r *request, c *account.Cluster) (wire.Object, error) {
	return eksList(r, "fargateProfileNames", each(c.FargateProfiles, func(p *account.FargateProfile) string { return p.FargateProfileName }))
}

func describeFargateProfile(r *request, c *account.Cluster) (wire.Object, error) {
	profile := c.FargateProfile(r.param("fargateProfileName"))
	if profile == nil {
		return nil, notFound("No Fargate Profile found with name: %s.", r.param("fargateProfileName"))
	}
	return wire.Object{"fargateProfile": profile}, nil
}

func listAddons(r *request, c *account.Cluster) (wire.Object, error) {
	return eksList(r, "addons", each(c.Addons, func(a *account.Addon) string { return a.AddonName }))
}

func describeAddon(r *request, c *account.Cluster) (wire.Object, error) {
	addon := c.Addon(r.param("addonName"))
	if addon == nil {
		return nil, notFound("No addon: %s found in cluster: %s", r.param("addonName"), c.Name)
	}
	return wire.Object{"addon": addon}, nil
}

// listPodIdentityAssociations returns summaries, which lack the role.
func listPodIdentityAssociations(r *request, c *account.Cluster) (wire.Object, error) {
	var summaries []account.PodIdentityAssociation
	for _, a := range c.PodIdentityAssociations {
		if a.Namespace == cmp.Or(r.param("namespace"), a.Namespace) && a.ServiceAccount == cmp.Or(r.param("serviceAccount"), a.ServiceAccount) {
			summaries = append(summaries, account.PodIdentityAssociation{
				AssociationId: a.AssociationId, AssociationArn: a.AssociationArn, ClusterName: a.ClusterName,
				Namespace: a.Namespace, ServiceAccount: a.ServiceAccount, OwnerArn: a.OwnerArn,
			})
		}
	}
	return eksList(r, "associations", summaries)
}

func describePodIdentityAssociation(r *request, c *account.Cluster) (wire.Object, error) {
	for _, association := range c.PodIdentityAssociations {
		if association.AssociationId == r.param("associationId") {
			return wire.Object{"association": association}, nil
		}
	}
	return nil, notFound("Association id %s not found", r.param("associationId"))
}

// tagged finds the tags of the cluster, node group or entry that the request's
// ARN names. The entry is nil for other resources.
func (r *request) tagged() (*map[string]string, *account.AccessEntry) {
	arn := r.param("resourceArn")
	path := strings.Split(arn, "/")
	if len(path) < 2 {
		return nil, nil
	}
	cluster := r.region.Cluster(path[1])
	if cluster == nil {
		return nil, nil
	}
	if cluster.Arn == arn {
		return &cluster.Tags, nil
	}
	if i := slices.IndexFunc(cluster.Nodegroups, func(g *account.Nodegroup) bool { return g.NodegroupArn == arn }); i >= 0 {
		return &cluster.Nodegroups[i].Tags, nil
	}
	if i := slices.IndexFunc(cluster.AccessEntries, func(e *account.AccessEntry) bool { return e.AccessEntryArn == arn }); i >= 0 {
		return &cluster.AccessEntries[i].Tags, cluster.AccessEntries[i]
	}
	return nil, nil
}

func onTags(answer func(*request, *map[string]string) (wire.Object, error)) operation {
	return func(r *request) (wire.Object, error) {
		tags, _ := r.tagged()
		if tags == nil {
			return nil, fail(404, "NotFoundException", "Resource %s was not found.", r.param("resourceArn"))
		}
		return answer(r, tags)
	}
}

func listTags(_ *request, tags *map[string]string) (wire.Object, error) {
	return wire.Object{"tags": *tags}, nil
}

func tagResource(r *request, tags *map[string]string) (wire.Object, error) {
	in, err := decode[struct{ Tags map[string]string }](r)
	if err != nil {
		return nil, err
	}
	if problem := tagProblem(in.Tags); problem != "" {
		return nil, fail(400, "BadRequestException", "%s", problem)
	}
	if *tags == nil {
		*tags = map[string]string{}
	}
	maps.Copy(*tags, in.Tags)
	return wire.Object{}, nil
}

func untagResource(r *request, tags *map[string]string) (wire.Object, error) {
	for _, key := range r.form["tagKeys"] {
		delete(*tags, key)
	}
	return wire.Object{}, nil
}

// tagProblem says why EKS refuses tags, or returns "".
func tagProblem(tags map[string]string) string {
	if len(tags) > 50 {
		return "A resource can have at most 50 tags."
	}
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		switch {
		case strings.HasPrefix(strings.ToLower(key), "aws:"):
			return "Tag keys that start with 'aws:' are reserved."
		case key == "" || len([]rune(key)) > 128 || len([]rune(tags[key])) > 256:
			return "A tag key has 1 to 128 characters, and a value at most 256."
		}
	}
	return ""
}
