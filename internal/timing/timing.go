// Package timing holds the durations that decide when nodemedic looks, waits, writes and forgets, each with its
// reason. What users can set is in package config. A check's own thresholds and a client's retries stay beside them.
package timing

import "time"

// How AWS behaves.
const (
	// ReadLag is how long a change may take to show in EKS's reads. AWS says "several seconds".
	ReadLag = 5 * time.Second
	// LongestReadLag is assumed where too short a guess would hide who removed an entry.
	LongestReadLag = time.Minute
	// StatusLag is how long after a call a cluster or group may still read as ACTIVE.
	StatusLag = 2 * time.Minute
	// GatewayLag is how long a gateway, an attachment or an endpoint is given to come or go. The sweep sees a slower one.
	GatewayLag = 3 * time.Minute
	// TrailLag is how long a call may take to show in LookupEvents.
	TrailLag = 15 * time.Minute
	// TrailRetention stays just inside the 90 days that LookupEvents covers.
	TrailRetention = 89 * 24 * time.Hour
	// ClockSkew is how far our clock may be from EKS's.
	ClockSkew = 5 * time.Second
	// LongestDelay is the most that SQS delays a message.
	LongestDelay = 15 * time.Minute
	// FleetDuration is how far the instance of a fleet may lie before one of the fleet's refused tries.
	FleetDuration = 10 * time.Second
	// NewGroupTimeout is how long EKS is given to make the entry of a new group.
	NewGroupTimeout = 2 * time.Minute
	// AutoModeTimeout is how long it is given while an update that may switch Auto Mode on goes on.
	AutoModeTimeout = 30 * time.Minute
	// NewClusterTimeout covers a cluster's creation, and the entries that the same apply makes after it.
	NewClusterTimeout = 15 * time.Minute
	// CreationWindow is how far apart a role and a cluster may be made, and count as the work of one apply.
	CreationWindow = time.Hour
	// RecordSkew is how far CloudTrail's time of a call may lie from the date of what the call made.
	RecordSkew = 5 * time.Minute
	// JoinTimeout is how long an instance may take to join before it casts doubt on its group's entry type.
	JoinTimeout = 15 * time.Minute
	// CallerRetryDelay is how long a caller is given to retry a call that EKS refused over a role that may be too new
	// for it to see. Terraform retries for two minutes.
	CallerRetryDelay = 3 * time.Minute
)

// How nodes join.
const (
	// UsualJoin is longer than most instances take to register. Until then nothing more is read about one.
	UsualJoin = 2 * time.Minute
	// FirstJoinLook is the age at which an instance's console and the logs are likely to show a failure.
	FirstJoinLook = 3 * time.Minute
	// WindowsBoot and MetalBoot are added to joinMinutes: Windows restarts in its set-up, and a server tests its hardware.
	WindowsBoot = 12 * time.Minute
	MetalBoot   = 15 * time.Minute
	// TagInterval is the time in which Karpenter tags one instance. The pace of EKS's own tag is not published.
	TagInterval = time.Second
	// TagBacklog is how much earlier an instance may have been launched, and still be ahead of another in that queue.
	TagBacklog = 30 * time.Minute
	// RegistrationLimit is how long Karpenter and Auto Mode wait for a Node before they replace its instance.
	RegistrationLimit = 15 * time.Minute
	// ReplacementGap is how far the launch of a replacement may lie from the end of what it replaces.
	ReplacementGap = 2 * time.Minute
	// ShortLife is longer than EKS, Karpenter and Auto Mode keep an instance that has not joined.
	ShortLife = 25 * time.Minute
	// EndedVisible is about how long EC2 lists an instance that was terminated.
	EndedVisible = time.Hour
	// LaunchSpread is how far apart the instances of one launch may start.
	LaunchSpread = time.Minute
	// LaunchWave is how much earlier an instance may have been launched, and still be compared with a late one.
	LaunchWave = 10 * time.Minute
	// NotReadyGrace outlasts a restart of kubelet or of the CNI.
	NotReadyGrace = 3 * time.Minute
	// LogWindow is how far back the control plane's logs are searched.
	LogWindow = 30 * time.Minute
	// ReadinessWindow is that for changes of readiness, which are logged only once, where no earlier search is known.
	ReadinessWindow = time.Hour
	// LogPulse is a time in which every working kubelet shows in both logs: its token lasts 15 minutes, and it posts its
	// status every five.
	LogPulse = 20 * time.Minute
	// LogLag is how far a log's delivery may be behind, and its silence still count.
	LogLag = time.Minute
	// LogTail is what is still searched of a log that is too large. A kubelet that is refused tries again within it.
	LogTail = 2 * time.Minute
	// LogTimeout bounds one search of a log, which must not hold a diagnosis back.
	LogTimeout = 5 * time.Second
	// FailedUpdateTTL is how long a node group's failed update is reported, if no other follows it.
	FailedUpdateTTL = 24 * time.Hour
)

// One pass.
const (
	// LeaseTTL outlasts the function's timeout of 120 s, so that no pass can still be writing when its lease ends.
	LeaseTTL = 130 * time.Second
	// LeaseWait is how long the function waits for a lease, which is as long as most passes hold it. In a storm, events
	// then gather into batches behind the waiting ones, and do not go round the queue one by one.
	LeaseWait = time.Second
	// CommandLeaseWait is how long a person's command waits for it.
	CommandLeaseWait = 30 * time.Second
	// PassTimeout bounds the reads and writes of a pass. WrapUp is kept back from the function's deadline, to send
	// notices, queue the follow-up and save the state.
	PassTimeout = 105 * time.Second
	WrapUp      = 15 * time.Second
	// PublishTimeout and QueueTimeout fit into WrapUp. The outbox and SQS's redelivery are the real retries.
	PublishTimeout = 5 * time.Second
	QueueTimeout   = 5 * time.Second
	// ShortestPass is the least time that must be left for a pass that has had to wait for others of its batch.
	ShortestPass = 40 * time.Second
	// CallTimeout bounds one attempt of one call.
	CallTimeout = 10 * time.Second
	// AttributionTimeout bounds the search for who made a change, which must not hold a finding back.
	AttributionTimeout = 8 * time.Second
)

// A repair.
const (
	// MaxReadAge is the most time from the first read that a write rests on to the write.
	MaxReadAge = 10 * time.Second
	// RereadAge is the age at which reads are made again before a repair begins. It leaves the writes their share.
	RereadAge = MaxReadAge / 2
	// RereadCallTimeout lets one call of such a second look hang, and the write still be made.
	RereadCallTimeout = 4 * time.Second
	// HurriedCallTimeout is all that a call gets, retries included, when a repair is due.
	HurriedCallTimeout = 2 * time.Second
	// RepairLead is how long before a repair is due all other work on its cluster must end.
	RepairLead = 2 * time.Second
	// StaleEntryDelay is how long reads may show a deleted entry, counted from CloudTrail's whole second.
	StaleEntryDelay = ReadLag + time.Second
	// LostReplyDelay is how long a write that got no answer may take to show, with room to spare.
	LostReplyDelay = CallTimeout + 2*ReadLag
	// AttributionWait is how long follow-ups look for who removed an entry: until LookupEvents must have shown it.
	AttributionWait = TrailLag + 5*time.Minute
	// ConfirmTimeout is how long a repair waits to see a node turn Ready.
	ConfirmTimeout = 10 * time.Minute
	// FlapWindow is how long a restore counts towards the flap limit.
	FlapWindow = time.Hour
	// An entry was lost, and not left behind by an earlier use of Auto Mode, if it is first missed within RecentRemoval
	// of its removal or, where that was not heard of, within RecentSighting of the last read that showed it.
	RecentRemoval  = 5 * time.Minute
	RecentSighting = time.Hour
)

// Between passes.
const (
	// FullInterval is the least time between two full diagnoses of a cluster, and between two looks in a storm.
	FullInterval = 30 * time.Second
	// RoutineInterval is the time between full diagnoses of a cluster where nothing happens.
	RoutineInterval = 24 * time.Hour
	// StormWindow is the time over which looks are counted to tell a storm of events.
	StormWindow = time.Minute
	// BurstDelay lets the IAM changes of one apply gather into one pass.
	BurstDelay = 30 * time.Second
	// NetworkDelay does the same for changes to the network, and lets a route or a rule be replaced unremarked. With
	// FullInterval it stays under a minute.
	NetworkDelay = 20 * time.Second
	// LaunchLag is how long a new instance may take to show in EC2's reads.
	LaunchLag = 30 * time.Second
	// ProgressInterval is the least time from one look at progress to the next that it asks for. With FirstJoinLook it
	// stays under 4 minutes.
	ProgressInterval = 45 * time.Second
	// FollowUpGrace is how late a follow-up may be and still be counted on.
	FollowUpGrace = 5 * time.Second
	// RedeliveryDelay is less than the queue's visibility timeout of three minutes, after which a failed message returns.
	RedeliveryDelay = 2 * time.Minute
	// LongestRequeueDelay caps the wait of a message that keeps meeting a held lease.
	LongestRequeueDelay = time.Minute
)

// Backoff is the time to each further look at something that has not settled or has failed. The steps add up to
// 32 minutes, which outlasts a node group's creation.
var Backoff = [...]time.Duration{
	30 * time.Second, 30 * time.Second, time.Minute, time.Minute, 2 * time.Minute, 2 * time.Minute,
	3 * time.Minute, 3 * time.Minute, 4 * time.Minute, 5 * time.Minute, 5 * time.Minute, 5 * time.Minute,
}

// Telling people.
const (
	// GatherDelay is how long people are not told of a new finding. It lets one apply be one message, and lets what the
	// apply replaces come back. The next full diagnosis cannot be sooner.
	GatherDelay = FullInterval
	// QuietRestore is the longest wait for a repair that people are spared when nodes have lost their access.
	QuietRestore = 5 * time.Minute
	// QuietFirstGrant is that for access which a role has never had. It outlasts the default of firstGrantSeconds.
	QuietFirstGrant = 15 * time.Minute
	// TestIncident is how long `doctor --send-test` leaves its incident open, so that its end cannot overtake its start.
	TestIncident = 15 * time.Second
)

// What is kept.
const (
	// RefusalTTL is how long the finding of a refused call keeps its repeats quiet.
	RefusalTTL = time.Hour
	// ChangeTTL is how long the calls on a role are kept when nothing else is known of it.
	ChangeTTL = 24 * time.Hour
	// EntryTTL is how long an entry is remembered after it was last seen.
	EntryTTL = 90 * 24 * time.Hour
	// CreateEventLead is how far the event of a CreateCluster may lie before the cluster's own time of creation.
	CreateEventLead = time.Minute
)

// Other regions.
const (
	// RegionTimeout is how long a region has to answer, retries included, when many are asked at once. In a list each
	// page has this long.
	RegionTimeout = 10 * time.Second
	// DeniedRegionTTL is how long the sweep leaves a region alone after a policy denied it. Each denial is a line in
	// CloudTrail that someone's alerts may count.
	DeniedRegionTTL = 24 * time.Hour
)

// ClusterTryTimeout is what the CLI gives one request to a cluster's own API, when nobody asked for the read. The first
// that runs out ends the rest, so a private endpoint costs a person under 3 s.
const ClusterTryTimeout = 2500 * time.Millisecond

// A node's own logs.
const (
	// BootRetries is how long nodeadm may retry a call in a boot that goes well, while the network comes up.
	BootRetries = 90 * time.Second
	// KubeletSettling is how long kubelet may be turned away in a boot that goes well: an access entry takes some
	// seconds to work, and so does a control plane's change of instances.
	KubeletSettling = time.Minute
	// KubeletRetry is longer than any pause between two of kubelet's tries. If it writes on for longer without
	// failing again, the failure has passed.
	KubeletRetry = 2 * time.Minute
)
