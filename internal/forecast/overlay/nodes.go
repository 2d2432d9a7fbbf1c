package overlay

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/tfplan"
)

// This file has managed node groups, Fargate profiles and add-ons.

func putNodegroup(c *change) {
	v := c.After
	cluster, planned := c.cluster(v, true)
	name := cmp.Or(v.Text("node_group_name"), c.standIn(v.Text("node_group_name_prefix"), c.Address, false))
	c.touch(name)
	if cluster == nil {
		return
	}
	g := cluster.Nodegroup(name)
	if g == nil || c.Creates() {
		account.Remove(&cluster.Nodegroups, g)
		g = &account.Nodegroup{NodegroupName: name, CreatedAt: c.now(), Version: cluster.Version}
		cluster.Nodegroups = append(cluster.Nodegroups, g)
	}
	scaling, template := v.Block("scaling_config"), c.templateOf(v.Block("launch_template"), "id", "name")
	g.ScalingConfig = account.ScalingConfig{MinSize: scaling.Int("min_size"), MaxSize: scaling.Int("max_size"), DesiredSize: scaling.Int("desired_size")}
	g.LaunchTemplate = account.NodegroupTemplate{Id: template.LaunchTemplateId, Name: template.LaunchTemplateName, Version: template.Version}
	g.Version, g.Labels = cmp.Or(v.Text("version"), g.Version), v.Map("labels")
	if !c.Creates() {
		return
	}
	g.NodeRole, g.Subnets, g.InstanceTypes = c.ref(v, "node_role_arn", roleKind, trusting("ec2")), c.subnetsIn(v, "subnet_ids"), v.Texts("instance_types")
	g.AmiType, g.CapacityType = v.Text("ami_type"), v.Text("capacity_type")
	g.RemoteAccess.Ec2SshKey = c.opaque(v.Block("remote_access"), "ec2_ssh_key", "")
	if g.AmiType == "" && template == (account.LaunchTemplateSpecification{}) {
		g.AmiType = defaultAMIType
	} else if data := c.launched(template); g.AmiType == "" && data != nil {
		if g.AmiType = "CUSTOM"; data.ImageId == "" {
			g.AmiType = defaultAMIType
		}
	}
	if g.ScalingConfig.DesiredSize > 0 {
		planned.newGroups = append(planned.newGroups, c.Resource)
	}
	c.ensureEntry(cluster, g.NodeRole, entryTypeOf(g))
}

const defaultAMIType = "AL2023_x86_64_STANDARD"

// launched is nil for a template that has not been read.
func (c *change) launched(ref account.LaunchTemplateSpecification) *account.LaunchTemplateData {
	t := c.templates.byID[ref.LaunchTemplateId]
	if t == nil || len(t.Versions) == 0 {
		return nil
	}
	return &t.Versions[len(t.Versions)-1].LaunchTemplateData
}

func entryTypeOf(g *account.Nodegroup) snapshot.EntryType {
	if strings.HasPrefix(g.AmiType, "WINDOWS") {
		return snapshot.EC2Windows
	}
	return snapshot.EC2Linux
}

// removeNodegroup leaves the role's entry, as EKS does. In mode CONFIG_MAP it takes the role out of aws-auth.
func removeNodegroup(c *change) {
	name := c.Before.Text("node_group_name")
	cluster, planned := c.cluster(c.Before, false)
	c.touch(name)
	planned.endedGroups[name] = true
	g := cluster.Nodegroup(name)
	if g == nil {
		return
	}
	account.Remove(&cluster.Nodegroups, g)
	planned.RewritesAwsAuth = planned.RewritesAwsAuth || cluster.AccessConfig.AuthenticationMode == string(snapshot.ConfigMap)
	for _, made := range g.Resources.AutoScalingGroups {
		c.scaling.remove(made.Name)
		c.endedGroups[made.Name] = true
	}
}

func putFargateProfile(c *change) {
	v := c.After
	cluster, _ := c.cluster(v, true)
	name := cmp.Or(v.Text("fargate_profile_name"), c.standIn("", c.Address, false))
	if c.touch("fargate/" + name); cluster == nil || !c.Creates() {
		return
	}
	role := c.ref(v, "pod_execution_role_arn", roleKind, trusting("eks-fargate-pods"))
	cluster.FargateProfiles = append(cluster.FargateProfiles, &account.FargateProfile{
		FargateProfileName: name, CreatedAt: c.now(), PodExecutionRoleArn: role, Subnets: c.subnetsIn(v, "subnet_ids"),
	})
	c.ensureEntry(cluster, role, snapshot.FargateLinux)
}

func removeFargateProfile(c *change) {
	name := c.Before.Text("fargate_profile_name")
	c.touch("fargate/" + name)
	if cluster, _ := c.cluster(c.Before, false); cluster != nil {
		account.Remove(&cluster.FargateProfiles, cluster.FargateProfile(name))
	}
}

const vpcCNI = "vpc-cni"

func putAddon(c *change) {
	v, name := c.After, c.After.Text("addon_name")
	cluster, planned := c.cluster(v, true, "DescribeAddon")
	if c.touch(name); cluster == nil {
		return
	}
	if name == vpcCNI && planned.NoCNI != nil {
		planned.NoCNI = nil
		// The group waits for its nodes to turn Ready, and they wait for the CNI.
		if first := slices.IndexFunc(planned.newGroups, c.WaitsFor); first >= 0 && planned.New {
			planned.NoCNI, planned.WhyNoCNI = c.Resource, "Terraform creates the vpc-cni add-on only after "+planned.newGroups[first].Address+
				", whose nodes cannot turn Ready without it"
			return
		}
	}
	addon := cluster.Addon(name)
	if addon == nil {
		addon = &account.Addon{AddonName: name, CreatedAt: c.now()}
		cluster.Addons = append(cluster.Addons, addon)
	}
	addon.AddonVersion, addon.ConfigurationValues = cmp.Or(v.Text("addon_version"), addon.AddonVersion), v.Text("configuration_values")
	addon.ServiceAccountRoleArn = c.ref(v, "service_account_role_arn", roleKind)
	if name == vpcCNI && firstUnknown(v, "configuration_values") != "" {
		c.assume(v, "configuration_values", cluster.Name, snapshot.CNIAddonPart)
	}
	for _, association := range c.old.Blocks("pod_identity_association") {
		c.setPodIdentity(cluster, association, "kube-system", false)
		addon.PodIdentityAssociations = nil
	}
	for _, association := range v.Blocks("pod_identity_association") {
		c.setPodIdentity(cluster, association, "kube-system", true)
	}
}

func removeAddon(c *change) {
	name := c.Before.Text("addon_name")
	cluster, planned := c.cluster(c.Before, false)
	if c.touch(name); cluster == nil {
		return
	}
	account.Remove(&cluster.Addons, cluster.Addon(name))
	for _, association := range c.Before.Blocks("pod_identity_association") {
		c.setPodIdentity(cluster, association, "kube-system", false)
	}
	if name == vpcCNI && !c.Before.True("preserve") {
		planned.NoCNI, planned.WhyNoCNI = c.Resource, "destroying the add-on deletes its DaemonSet, as preserve is not set"
	}
}

func podIdentity(c *change, v tfplan.Values, present bool) {
	if cluster, _ := c.cluster(v, present, "ListPodIdentityAssociations"); cluster != nil {
		c.setPodIdentity(cluster, v, v.Text("namespace"), present)
	}
}

func (c *change) setPodIdentity(cluster *account.Cluster, v tfplan.Values, namespace string, present bool) {
	name := v.Text("service_account")
	c.touch(name)
	cluster.PodIdentityAssociations = slices.DeleteFunc(cluster.PodIdentityAssociations, func(a *account.PodIdentityAssociation) bool {
		return a.Namespace == namespace && a.ServiceAccount == name
	})
	if present {
		cluster.PodIdentityAssociations = append(cluster.PodIdentityAssociations, &account.PodIdentityAssociation{
			AssociationId: c.standIn("a-", c.Address+" for "+name, false), Namespace: namespace, ServiceAccount: name,
			RoleArn: c.ref(v, "role_arn", roleKind, trusting("pods.eks")), TargetRoleArn: c.ref(v, "target_role_arn", roleKind),
		})
	}
}
