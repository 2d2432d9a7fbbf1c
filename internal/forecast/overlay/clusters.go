package overlay

import (
	"cmp"
	"encoding/base64"
	"strings"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/tfplan"
)

// Cluster is what the plan does to a cluster that it names.
type Cluster struct {
	// New is also set for one that is replaced.
	New, Destroyed bool
	// Needed is a resource that the plan puts in it.
	Needed *tfplan.Resource
	// NoDefaultAddons is set if the plan shows that it is created without them.
	NoDefaultAddons bool
	// NoCNI is the change for which it will lack the VPC CNI, and WhyNoCNI what that does.
	NoCNI    *tfplan.Resource
	WhyNoCNI string
	// RewritesAwsAuth is set if EKS will change aws-auth.
	RewritesAwsAuth bool
	// Revoked holds the changes that take an entry or its policy away, by the role's ARN.
	Revoked map[string]*tfplan.Resource

	// newGroups are the managed groups that the apply waits for, and endedGroups those that it destroys.
	newGroups   []*tfplan.Resource
	endedGroups map[string]bool
}

// named records that the plan names a cluster.
func (c *change) named(name string) *Cluster {
	key := Key{c.regionName, name}
	if c.Clusters[key] == nil {
		c.Clusters[key] = &Cluster{Revoked: map[string]*tfplan.Resource{}, endedGroups: map[string]bool{}}
	}
	c.near(name)
	return c.Clusters[key]
}

// cluster finds the cluster that a resource belongs to. It is nil if the account lacks it.
func (c *change) cluster(v tfplan.Values, present bool, calls ...string) (*account.Cluster, *Cluster) {
	name := c.ref(v, "cluster_name", clusterKind)
	if c.IsUnknown(name) {
		c.Doubts = append(c.Doubts, Doubt{What: c.what(v, "cluster_name"), Calls: calls})
		return nil, nil
	}
	planned := c.named(name)
	if present {
		planned.Needed = c.Resource
	}
	return c.clusters.byID[name], planned
}

func putCluster(c *change) {
	v, name := c.After, c.self(clusterKind)
	planned := c.named(name)
	c.touch(name)
	cluster := own(c, c.clusters, name)
	if planned.Needed = c.Resource; cluster == nil {
		return
	}
	if c.Creates() {
		planned.New, planned.Destroyed = true, false
		c.newCluster(cluster, name)
	}
	planned.NoDefaultAddons = v.Text("bootstrap_self_managed_addons") == "false"
	if c.Creates() && planned.NoDefaultAddons {
		planned.NoCNI, planned.WhyNoCNI = c.Resource, "bootstrap_self_managed_addons is off, and the plan has no vpc-cni add-on"
	}
	was := cluster.AccessConfig.AuthenticationMode
	cluster.AccessConfig.AuthenticationMode = cmp.Or(v.Block("access_config").Text("authentication_mode"), was, string(snapshot.ConfigMap))
	cluster.Version, cluster.Tags = cmp.Or(v.Text("version"), cluster.Version), tagMapOf(v)
	cluster.RoleArn = c.ref(v, "role_arn", roleKind, trusting("eks"), c.beside)
	c.clusterNetwork(cluster)
	c.autoMode(cluster)
	if was == string(snapshot.ConfigMap) && cluster.AccessConfig.AuthenticationMode != was { // EKS turns the mappings that it wrote into entries
		for _, group := range cluster.Nodegroups {
			c.ensureEntry(cluster, group.NodeRole, entryTypeOf(group))
		}
		for _, profile := range cluster.FargateProfiles {
			c.ensureEntry(cluster, profile.PodExecutionRoleArn, snapshot.FargateLinux)
		}
	}
}

func (c *change) newCluster(cluster *account.Cluster, name string) {
	network := c.After.Block("kubernetes_network_config")
	host := c.standIn("", "the endpoint of "+c.Address, false)
	*cluster = account.Cluster{
		Name: name, CreatedAt: c.now(), Endpoint: "https://" + host,
		CertificateAuthority: account.Certificate{Data: base64.StdEncoding.EncodeToString([]byte(host))},
		Identity:             account.Identity{Oidc: account.OIDC{Issuer: "https://" + c.standIn("", "the issuer of "+c.Address, false)}},
		KubernetesNetworkConfig: account.KubernetesNetworkConfig{
			IpFamily: cmp.Or(network.Text("ip_family"), "ipv4"), ServiceIpv4Cidr: network.Text("service_ipv4_cidr"),
		},
	}
	if c.After.Block("outpost_config").Exists() {
		cluster.OutpostConfig = &account.OutpostConfig{}
	}
}

func (c *change) clusterNetwork(cluster *account.Cluster) {
	v, vpc := c.After.Block("vpc_config"), &cluster.ResourcesVpcConfig
	vpc.SubnetIds, vpc.SecurityGroupIds = c.subnetsIn(v, "subnet_ids"), c.groupsIn(v, "security_group_ids")
	vpc.EndpointPrivateAccess, vpc.EndpointPublicAccess = v.True("endpoint_private_access"), v.Text("endpoint_public_access") != "false"
	if vpc.PublicAccessCidrs = v.Texts("public_access_cidrs"); v.Unknown("public_access_cidrs") || len(vpc.PublicAccessCidrs) == 0 {
		vpc.PublicAccessCidrs = []string{anywhere}
	}
	if firstUnknown(v, "public_access_cidrs") != "" && !vpc.EndpointPrivateAccess {
		c.assume(v, "public_access_cidrs", cluster.Name, snapshot.NatGatewaysPart)
	}
	if !c.Creates() {
		return
	}
	// Subnets that cannot be told still tell the VPC, if all that they may be lie in one.
	if c.IsUnknown(strings.Join(vpc.SubnetIds, " ")) {
		vpcs := map[string]bool{}
		for _, s := range v.Follow("subnet_ids", &subnetKind.Kind) {
			vpc.VpcId = c.vpcOfSubnet(c.idOf(s, subnetKind))
			vpcs[vpc.VpcId] = true
		}
		if len(vpcs) > 1 || !strings.HasPrefix(vpc.VpcId, vpcKind.Prefix) {
			vpc.VpcId = ""
		}
	}
	for _, id := range vpc.SubnetIds {
		if subnet := c.subnets.byID[id]; subnet != nil {
			vpc.VpcId = subnet.VpcId
		} else if !IsStandIn(id) {
			c.Wanted[c.regionName] = append(c.Wanted[c.regionName], id)
		}
	}
	vpc.VpcId = cmp.Or(vpc.VpcId, c.unknown(v, "subnet_ids", vpcKind.Prefix))
	vpc.ClusterSecurityGroupId = c.self(groupKind)
	c.groups.add(vpc.ClusterSecurityGroupId, selfAdmitting(vpc.ClusterSecurityGroupId, "eks-cluster-sg-"+cluster.Name, vpc.VpcId))
}

func (c *change) autoMode(cluster *account.Cluster) {
	v := c.After
	if v.WhollyUnknown("compute_config") { // left to AWS
		return
	}
	compute, was := v.Block("compute_config"), cluster.ComputeConfig
	cluster.ComputeConfig = account.ComputeConfig{Enabled: compute.True("enabled"), NodePools: compute.Texts("node_pools")}
	cluster.StorageConfig.BlockStorage = &account.Switch{Enabled: v.Block("storage_config").Block("block_storage").True("enabled")}
	balancing := v.Block("kubernetes_network_config").Block("elastic_load_balancing")
	cluster.KubernetesNetworkConfig.ElasticLoadBalancing = &account.Switch{Enabled: balancing.True("enabled")}
	if !cluster.ComputeConfig.Enabled || len(cluster.ComputeConfig.NodePools) == 0 {
		return
	}
	role := c.ref(compute, "node_role_arn", roleKind, func(s tfplan.Source) bool { return c.idOf(s, roleKind) != cluster.RoleArn }, c.beside)
	if cluster.ComputeConfig.NodeRoleArn = role; role == was.NodeRoleArn && len(was.NodePools) > 0 {
		return
	}
	if entry := c.ensureEntry(cluster, role, snapshot.EC2); entry != nil {
		entry.Associate(arn.AutoNodePolicy(c.World.Account.Partition), account.AccessScope{}, entry.CreatedAt)
	}
}

// beside picks the roles of the cluster's own module before those that its child modules make for their groups.
func (c *change) beside(s tfplan.Source) bool { return s.Module() == c.Module() }

func removeCluster(c *change) {
	name := c.Before.Text("name")
	c.named(name).Destroyed = true
	c.touch(name)
	c.clusters.remove(name)
}

func (w *World) finishClusters() {
	w.emptyProfiles()
	for key, planned := range w.Clusters {
		cluster := w.in(key.Region).clusters.byID[key.Name]
		if cluster == nil {
			continue
		}
		if cluster.ComputeConfig.Enabled && len(cluster.Nodegroups) == 0 || w.InstallsCNI {
			planned.NoCNI = nil
		}
	}
}

// Ends reports whether the apply ends an instance, given its tags.
func (w *World) Ends(region string, tag func(key string) string) bool {
	r := w.regions[region]
	if r == nil {
		return false
	}
	planned := cmp.Or(w.Clusters[Key{region, cmp.Or(tag("eks:cluster-name"), tag("eks:eks-cluster-name"))}], &Cluster{})
	return r.endedGroups[tag("aws:autoscaling:groupName")] || planned.New || planned.endedGroups[tag("eks:nodegroup-name")]
}
