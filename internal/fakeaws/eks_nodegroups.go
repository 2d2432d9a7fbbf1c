package fakeaws

import (
	"cmp"
	"strings"

	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/wire"
)

func listNodegroups(r *request, c *account.Cluster) (wire.Object, error) {
	return eksList(r, "nodegroups", each(c.Nodegroups, func(g *account.Nodegroup) string { return g.NodegroupName }))
}

func namedNodegroup(r *request, c *account.Cluster) (*account.Nodegroup, error) {
	group := c.Nodegroup(r.param("nodegroupName"))
	if group == nil {
		return nil, notFound("No node group found for name: %s.", r.param("nodegroupName"))
	}
	return group, nil
}

func describeNodegroup(r *request, c *account.Cluster) (wire.Object, error) {
	group, err := namedNodegroup(r, c)
	return wire.Object{"nodegroup": group}, err
}

// createNodegroup makes the group and its role's entry. It launches nothing.
func createNodegroup(r *request, c *account.Cluster) (wire.Object, error) {
	group, err := decode[account.Nodegroup](r)
	if err != nil {
		return nil, err
	}
	role := r.account.Role(group.NodeRole)
	switch {
	case c.Status != "ACTIVE":
		return nil, invalidRequest("Cluster '%s' is not in ACTIVE status", c.Name)
	case c.Nodegroup(group.NodegroupName) != nil:
		return nil, inUse("NodeGroup already exists with name %s and cluster name %s", group.NodegroupName, c.Name)
	case role == nil || role.Arn != group.NodeRole || !strings.Contains(string(role.AssumeRolePolicyDocument), `"ec2.amazonaws.com`):
		return nil, invalidParameter("The provided nodeRole is invalid.")
	}
	if err := r.checkSubnets(group.Subnets); err != nil {
		return nil, err
	}
	group.Status, group.CreatedAt = "CREATING", r.now()
	group.Version = cmp.Or(group.Version, c.Version)
	group.AmiType = cmp.Or(group.AmiType, "AL2023_x86_64_STANDARD")
	group.CapacityType = cmp.Or(group.CapacityType, "ON_DEMAND")
	group.ScalingConfig = cmp.Or(group.ScalingConfig, account.ScalingConfig{MinSize: 1, MaxSize: 2, DesiredSize: 2})
	c.Nodegroups = append(c.Nodegroups, &group)
	r.account.CompleteCluster(r.Region, c)
	r.ensureEntry(c, group.NodeRole, nodegroupEntryType(&group))
	r.later(func() {
		if group.Status == "CREATING" {
			group.Status = "ACTIVE"
		}
	})
	return wire.Object{"nodegroup": &group}, nil
}

func nodegroupEntryType(group *account.Nodegroup) string {
	if strings.HasPrefix(group.AmiType, "WINDOWS") {
		return "EC2_WINDOWS"
	}
	return "EC2_LINUX"
}

// updateNodegroupVersion moves a group to another Kubernetes version, release or version of its template.
// It replaces no instance, and leaves the Auto Scaling group as it is.
func updateNodegroupVersion(r *request, c *account.Cluster) (wire.Object, error) {
	group, err := namedNodegroup(r, c)
	if err != nil {
		return nil, err
	}
	in, err := decode[struct {
		Version, ReleaseVersion string
		LaunchTemplate          account.NodegroupTemplate
	}](r)
	if err != nil {
		return nil, err
	}
	if group.Status != "ACTIVE" && group.Status != "DEGRADED" {
		return nil, inUse("Nodegroup cannot be updated as it is currently not in Active State")
	}
	template, own := in.LaunchTemplate, group.LaunchTemplate
	if cmp.Or(template.Id, own.Id) != own.Id || cmp.Or(template.Name, own.Name) != own.Name {
		return nil, invalidParameter("The launch template must be the one that the node group was created with.")
	}
	update := &account.Update{
		Id: account.UUID(r.id), Status: "InProgress", Type: "VersionUpdate", CreatedAt: r.now(), NodegroupName: group.NodegroupName,
	}
	group.Status, group.ModifiedAt, c.Updates = "UPDATING", r.now(), append(c.Updates, update)
	r.later(func() {
		if group.Status != "UPDATING" {
			return
		}
		group.Status, update.Status = "ACTIVE", "Successful"
		group.Version = cmp.Or(in.Version, c.Version)
		group.ReleaseVersion = cmp.Or(in.ReleaseVersion, group.ReleaseVersion)
		group.LaunchTemplate.Version = cmp.Or(template.Version, own.Version)
	})
	return wire.Object{"update": update}, nil
}

// deleteNodegroup removes the group and its Auto Scaling group, ends its instances, and leaves its role's entry.
func deleteNodegroup(r *request, c *account.Cluster) (wire.Object, error) {
	group, err := namedNodegroup(r, c)
	if err != nil {
		return nil, err
	}
	group.Status, group.ModifiedAt = "DELETING", r.now()
	r.later(func() {
		account.Remove(&c.Nodegroups, group)
		for _, made := range group.Resources.AutoScalingGroups {
			account.Remove(&r.region.AutoScalingGroups, r.region.AutoScalingGroup(made.Name))
			for _, instance := range r.region.Instances {
				if name, _ := account.TagValue(instance.Tags, "aws:autoscaling:groupName"); name == made.Name {
					instance.State.Name = "terminated"
				}
			}
		}
		r.account.Complete()
	})
	return wire.Object{"nodegroup": group}, nil
}
