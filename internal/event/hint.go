package event

import (
	"time"

	"github.com/nodemedic/nodemedic/internal/finding"
)

// Subject is what a hint asks the handler to look at.
type Subject string

// The subjects.
const (
	// OneCluster is a pass over Hint.Cluster.
	OneCluster Subject = "cluster"
	// RoleUsers is a pass over each cluster that uses Hint.Role.
	RoleUsers Subject = "role"
	// ScalingGroupOwner is a pass over the cluster, if any, that Hint.ScalingGroup belongs to.
	ScalingGroupOwner Subject = "scalingGroup"
	// Dependents is a pass over each cluster whose nodes depend on one of Hint.Resources.
	Dependents Subject = "network"
	// Everything is the sweep.
	Everything Subject = "sweep"
)

// The names of the hints that nodemedic sends to itself, and of the calls that the handler tells apart.
const (
	// Sweep is the schedule's tick, and the message that it yields for each cluster.
	Sweep = "Sweep"
	// FollowUp follows up on a wait or on something that has not settled.
	FollowUp = "LookAgain"
	// NetworkChanged is the sweep's word that a cluster's network is no longer as its last full diagnosis saw it.
	NetworkChanged = "NetworkChanged"

	CreateCluster            = "CreateCluster"
	UpdateClusterConfig      = "UpdateClusterConfig"
	CreateNodegroup          = "CreateNodegroup"
	CreateAccessEntry        = "CreateAccessEntry"
	DeleteAccessEntry        = "DeleteAccessEntry"
	AssociateAccessPolicy    = "AssociateAccessPolicy"
	DisassociateAccessPolicy = "DisassociateAccessPolicy"
	UpdateNodegroupConfig    = "UpdateNodegroupConfig"
	UpdateNodegroupVersion   = "UpdateNodegroupVersion"
	DeleteNodegroup          = "DeleteNodegroup"
	DeleteCluster            = "DeleteCluster"
	CreateFleet              = "CreateFleet"
	RunInstances             = "RunInstances"
	// LaunchSuccessful and LaunchUnsuccessful are Auto Scaling's own events.
	LaunchSuccessful   = "EC2 Instance Launch Successful"
	LaunchUnsuccessful = "EC2 Instance Launch Unsuccessful"
	// ClusterDeletionStarted and ClusterDeletionSucceeded are EKS's own events.
	ClusterDeletionStarted   = "EKS Cluster Deletion Started"
	ClusterDeletionSucceeded = "EKS Cluster Deletion Succeeded"
)

// Hint is a reason to look. It may time or forbid a write, and never authorises one.
// Hints travel through the queue and wait in the table, so their JSON form only ever gains fields.
type Hint struct {
	Subject Subject `json:"subject"`
	// Name is the API call, the detail-type of a service's own event, Sweep or FollowUp.
	Name string `json:"name"`
	// ID is CloudTrail's event ID, or else the envelope's.
	ID string `json:"id,omitempty"`
	// Time, Account and Region are empty where a cut-down record lacks them.
	Time    time.Time `json:"time,omitzero"`
	Account string    `json:"account,omitempty"`
	Region  string    `json:"region,omitempty"`
	// Caller is the user, the role behind the STS session, or the AWS service that made the call.
	Caller string `json:"caller,omitempty"`
	// Session is the name of the role's session, which tells apart the people who share a role.
	Session string `json:"session,omitempty"`

	Cluster   string `json:"cluster,omitempty"`
	Nodegroup string `json:"nodegroup,omitempty"`
	// Principal and Policy are the decoded ARNs of an access entry call.
	Principal string `json:"principal,omitempty"`
	Policy    string `json:"policy,omitempty"`
	// Role is the name, without a path, of the role that an IAM call changed.
	Role string `json:"role,omitempty"`
	// RolePolicy is the ARN of the policy that it attached or detached.
	RolePolicy   string `json:"rolePolicy,omitempty"`
	ScalingGroup string `json:"scalingGroup,omitempty"`
	// Resources are the IDs of what a call changed in the network. Slow is set if that takes minutes to show.
	Resources []string `json:"resources,omitempty"`
	Slow      bool     `json:"slow,omitempty"`

	// Failure is set when the call was refused or the launch failed.
	Failure *Failure `json:"failure,omitempty"`
	// FirstRefused is when the call was first refused, if this is a retry of it.
	FirstRefused time.Time `json:"firstRefused,omitzero"`
	// Request is what a cluster, node group or launch call asked for. It never holds user data.
	Request *Request `json:"request,omitempty"`

	// Hops counts how often the function has passed this hint, or the one that led to it, to itself.
	Hops int `json:"hops,omitempty"`
	// Requeues counts how often it has met a held lease.
	Requeues int `json:"requeues,omitempty"`
	// Redelivered is set when SQS brings a message again, because an invocation failed on it.
	Redelivered bool `json:"-"`
	// Thorough lets a sweep's hint start the daily full diagnosis.
	Thorough bool `json:"thorough,omitempty"`
}

// Change is the hint's call, as made at a time.
func (h Hint) Change(at time.Time) finding.Change {
	return finding.Change{Call: h.Name, By: h.Caller, Session: h.Session, At: at}
}

// Failure is AWS's refusal, in its own words.
type Failure struct {
	Code    string `json:"code"`
	Message string `json:"message,omitempty"`
}

// Request holds the parameters that a diagnosis needs when the call left nothing to describe.
// A nil switch was not mentioned in the call.
type Request struct {
	ClusterRole string `json:"clusterRole,omitempty"`
	// NodeRole is a node group's nodeRole or a cluster's computeConfig.nodeRoleArn.
	NodeRole       string   `json:"nodeRole,omitempty"`
	Version        string   `json:"version,omitempty"`
	Subnets        []string `json:"subnets,omitempty"`
	SecurityGroups []string `json:"securityGroups,omitempty"`

	AuthenticationMode string   `json:"authenticationMode,omitempty"`
	Compute            *bool    `json:"compute,omitempty"`
	BlockStorage       *bool    `json:"blockStorage,omitempty"`
	LoadBalancing      *bool    `json:"loadBalancing,omitempty"`
	NodePools          []string `json:"nodePools,omitempty"`
	SelfManagedAddons  *bool    `json:"selfManagedAddons,omitempty"`
	// EndpointAccess is set when the call says who may reach the cluster's endpoint.
	EndpointAccess bool `json:"endpointAccess,omitempty"`

	AMIType         string            `json:"amiType,omitempty"`
	InstanceTypes   []string          `json:"instanceTypes,omitempty"`
	Labels          map[string]string `json:"labels,omitempty"`
	DesiredSize     int               `json:"desiredSize,omitempty"`
	TemplateID      string            `json:"templateId,omitempty"`
	TemplateName    string            `json:"templateName,omitempty"`
	TemplateVersion string            `json:"templateVersion,omitempty"`
	// InstanceProfile is the name or ARN that a RunInstances call gave.
	InstanceProfile string `json:"instanceProfile,omitempty"`
	// ByFleet is set for a RunInstances call that EC2 made as one try of a fleet.
	ByFleet bool `json:"byFleet,omitempty"`
}

// Empty reports whether the call asked for nothing that nodes depend on.
func (r *Request) Empty() bool { return string(mustMarshal(r)) == "{}" }
