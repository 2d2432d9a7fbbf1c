package overlay

import (
	"slices"

	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
)

// table indexes one of the account's lists, so that a large plan costs no more than its size.
type table[T any] struct {
	list *[]*T
	byID map[string]*T
	gone map[*T]bool
}

func tableOf[T any](list *[]*T, id func(*T) string) *table[T] {
	t := &table[T]{list: list, byID: map[string]*T{}, gone: map[*T]bool{}}
	for _, item := range *list {
		t.byID[id(item)] = item
	}
	return t
}

// add puts an item in place of any with its ID.
func (t *table[T]) add(id string, item *T) *T {
	t.remove(id)
	t.byID[id], *t.list = item, append(*t.list, item)
	return item
}

func (t *table[T]) remove(id string) {
	t.gone[t.byID[id]] = true
	delete(t.byID, id)
}

// flush takes what was removed out of the list, and returns the rest.
func (t *table[T]) flush() []*T {
	*t.list = slices.DeleteFunc(*t.list, func(item *T) bool { return t.gone[item] })
	return *t.list
}

// region holds only what a diagnosis has read of it. A change to anything else bears on no cluster, and is dropped.
type region struct {
	regionName string
	held       *account.Region
	clusters   *table[account.Cluster]
	vpcs       *table[account.Vpc]
	subnets    *table[account.Subnet]
	tables     *table[account.RouteTable]
	nats       *table[account.NatGateway]
	gateways   *table[account.InternetGateway]
	acls       *table[account.NetworkAcl]
	groups     *table[account.SecurityGroup]
	endpoints  *table[account.VpcEndpoint]
	templates  *table[account.LaunchTemplate]
	scaling    *table[account.AutoScalingGroup]

	// tableOfSubnet and aclOfSubnet hold the associations that the plan sets. An empty one is the VPC's default.
	tableOfSubnet, aclOfSubnet map[string]string
	// mainTables holds the main table that the plan sets, by VPC.
	mainTables map[string]string
	// deadTargets are the gateways whose routes turn into blackholes.
	deadTargets map[string]bool
	// endedGroups are the Auto Scaling groups whose instances end.
	endedGroups map[string]bool
}

func (w *World) in(name string) *region {
	if r := w.regions[name]; r != nil {
		return r
	}
	if w.Account.Regions[name] == nil {
		w.Account.Regions[name] = &account.Region{}
	}
	held := w.Account.Regions[name]
	w.regions[name] = &region{
		regionName: name, held: held,
		clusters:  tableOf(&held.Clusters, func(x *account.Cluster) string { return x.Name }),
		vpcs:      tableOf(&held.Vpcs, func(x *account.Vpc) string { return x.VpcId }),
		subnets:   tableOf(&held.Subnets, func(x *account.Subnet) string { return x.SubnetId }),
		tables:    tableOf(&held.RouteTables, func(x *account.RouteTable) string { return x.RouteTableId }),
		nats:      tableOf(&held.NatGateways, func(x *account.NatGateway) string { return x.NatGatewayId }),
		gateways:  tableOf(&held.InternetGateways, func(x *account.InternetGateway) string { return x.InternetGatewayId }),
		acls:      tableOf(&held.NetworkAcls, func(x *account.NetworkAcl) string { return x.NetworkAclId }),
		groups:    tableOf(&held.SecurityGroups, func(x *account.SecurityGroup) string { return x.GroupId }),
		endpoints: tableOf(&held.VpcEndpoints, func(x *account.VpcEndpoint) string { return x.VpcEndpointId }),
		templates: tableOf(&held.LaunchTemplates, func(x *account.LaunchTemplate) string { return x.LaunchTemplateId }),
		scaling:   tableOf(&held.AutoScalingGroups, func(x *account.AutoScalingGroup) string { return x.AutoScalingGroupName }),

		tableOfSubnet: map[string]string{}, aclOfSubnet: map[string]string{}, mainTables: map[string]string{},
		deadTargets: map[string]bool{}, endedGroups: map[string]bool{},
	}
	return w.regions[name]
}

func (r *region) flush() {
	r.clusters.flush()
	r.vpcs.flush()
	r.subnets.flush()
	r.tables.flush()
	r.nats.flush()
	r.gateways.flush()
	r.acls.flush()
	r.groups.flush()
	r.endpoints.flush()
	r.templates.flush()
	r.scaling.flush()
}

// own is the item that a change updates, or a new one. It is nil if the account lacks what is updated.
func own[T any](c *change, t *table[T], id string) *T {
	if c.old.Exists() {
		return t.byID[id]
	}
	return t.add(id, new(T))
}

// toggle adds an item to a list, or takes it out.
func toggle[T comparable](list *[]T, item T, present bool) {
	*list = slices.DeleteFunc(*list, func(other T) bool { return other == item })
	if present {
		*list = append(*list, item)
	}
}

// update changes a list as the plan does. What others have added to it, such as separate resources, stays.
func update[T comparable](list *[]T, before, after []T) {
	for _, item := range before {
		if !slices.Contains(after, item) {
			toggle(list, item, false)
		}
	}
	for _, item := range after {
		if !slices.Contains(before, item) {
			toggle(list, item, true)
		}
	}
}
