package progress

import (
	"slices"
	"time"

	"github.com/nodemedic/nodemedic/internal/snapshot"
)

// Stage is a step on the way to being a node. Its text is public.
type Stage string

// The stages, in order.
const (
	AskedFor      Stage = "asked for"
	Running       Stage = "running"
	Booted        Stage = "booted"
	Authenticated Stage = "authenticated"
	Registered    Stage = "registered"
	Ready         Stage = "Ready"
)

// Stages lists the stages in order.
func Stages() []Stage { return []Stage{AskedFor, Running, Booted, Authenticated, Registered, Ready} }

// Verdict says whether a group's nodes join. Its text is public.
type Verdict string

// The verdicts.
const (
	// Failing is a group with a symptom that is no mere straggler.
	Failing Verdict = "failing"
	// Joining is a group whose newest instance that has had time to join did.
	Joining Verdict = "joining"
	// Unseen is a group of which neither is known.
	Unseen Verdict = "unseen"
)

// Group is the progress of one snapshot.Group.
type Group struct {
	Name    string
	Verdict Verdict
	// Counts has one for each stage of which anything is known, in order. An instance counts at every stage that it
	// must have passed.
	Counts []Count
	// LastJoined is when the newest instance that joined was launched. A join says nothing of a later change.
	LastJoined time.Time
	// Symptom is the gravest sign that nodes do not join, or nil.
	Symptom *Symptom
	// Instances are those that are meant to become nodes, oldest first. Of those that have ended, only the stuck are here.
	Instances []Instance
	// Asked is the instance that the user asked about, if it is of this group, in whatever state. Its Evidence is
	// never empty.
	Asked *Instance
	// ShortLived are those that ended soon after their launch with no sign of joining, since the last that joined or
	// lasted. Alone that proves nothing: a Node's deletion takes its instance's tag away.
	ShortLived []snapshot.Instance
	// Bystander is set when only the cluster's tag says that these are nodes, as it does of a stack's CI runners.
	// Such a group is unseen, and has no instances here.
	Bystander bool
	// Doubts are the IDs of the instances whose consoles and logs are worth reading, the most telling first.
	Doubts []string
	// Trusted are the IDs of those with no sign of joining of which EKS has long had no complaint, the newest first.
	Trusted []string
	// NextLook is when time alone may next change the verdict or what is worth reading, or zero.
	NextLook time.Time
}

// Count is how many of a group's instances are known to have reached a stage.
type Count struct {
	Stage Stage
	Count int
}

// Instance is how far one instance got.
type Instance struct {
	ID         string
	LaunchedAt time.Time
	// Reached is the last stage that a sign shows.
	Reached Stage
	// Stuck is set when it is late and a witness shows that it has not joined, or when there is hard evidence.
	Stuck bool
	// StopsAt is the first stage that a stuck instance is known not to have reached.
	StopsAt Stage
	// Evidence is what the witnesses say of a stuck instance, in one line that holds no secrets.
	Evidence string
}

// SymptomKind is a way in which nodes fail to join.
type SymptomKind string

// The symptoms.
const (
	GroupFailed  SymptomKind = "group failed"
	UpdateFailed SymptomKind = "update failed"
	// Late is instances or NodeClaims that have had their time, or of which there is hard evidence.
	Late  SymptomKind = "late"
	Churn SymptomKind = "churn"
	// NotReady is most of a group's nodes turning NotReady together.
	NotReady SymptomKind = "not Ready"
)

// Symptom is what is seen of a failure, whatever its cause.
type Symptom struct {
	Kind SymptomKind
	// Summary says how many and since when, in one line that can open a finding's summary:
	// "6 of 6 instances of karpenter/default have not joined after 13 minutes".
	Summary string
	Since   time.Time
	// StopsAt is the first stage that they are known not to have reached, or "" if that cannot be told.
	// It is Booted or Authenticated only if a failure was seen there: otherwise Registered stands for them too.
	StopsAt Stage
	// Stragglers is set for a few among many that join, which is a warning and leaves the group joining.
	Stragglers bool
	// Instances are the IDs of those that show it.
	Instances []string
	// Evidence is what the witnesses say, in lines that hold no secrets, the most telling first.
	Evidence []string
}

// Parts lists what progress is worked out from, besides the groups. It can do without any of them.
func Parts() []snapshot.Part {
	return []snapshot.Part{
		snapshot.KubeNodesPart, snapshot.NodeClaimsPart, snapshot.ConsolePart, snapshot.UpdatesPart,
		snapshot.AuthenticatorLogPart, snapshot.AuditLogPart, snapshot.EntriesPart, snapshot.AwsAuthPart,
		snapshot.ActivitiesPart,
	}
}

// UnseenLogs names each of the two logs that is off or has a flaw, such as "the audit log, which is off". One whose read
// failed is in the snapshot's Unread.
func UnseenLogs(s *snapshot.Snapshot) []string {
	var unseen []string
	note := func(name string, on bool, flaw snapshot.Flaw) {
		if !on {
			flaw = "off"
		}
		if flaw != "" {
			unseen = append(unseen, "the "+name+", which is "+string(flaw))
		}
	}
	note("authenticator's log", s.Cluster.AuthenticatorLogs, s.Joining.Authenticator.Flaw)
	note("audit log", s.Cluster.AuditLogs, s.Joining.Audit.Flaw)
	return unseen
}

// Of gives the progress of each group of EC2 nodes that is meant to stay, in the snapshot's order.
func Of(s *snapshot.Snapshot) []Group {
	w := newWitnesses(s)
	var groups []Group
	for _, g := range s.Groups {
		if g.Kind != snapshot.Fargate && !g.Status.Leaving() {
			groups = append(groups, w.weigh(g).progress())
		}
	}
	return groups
}

// OfGroup gives the progress of one group. It goes through all of the cluster's instances, so use Of for many groups.
func OfGroup(s *snapshot.Snapshot, g snapshot.Group) Group {
	return newWitnesses(s).weigh(g).progress()
}

// NextLook is the earliest time at which one of the groups deserves another look, or zero.
func NextLook(groups []Group) time.Time {
	var next time.Time
	for _, g := range groups {
		next = earlier(next, g.NextLook)
	}
	return next
}

func (s Stage) before(other Stage) bool {
	return slices.Index(Stages(), s) < slices.Index(Stages(), other)
}

// earlier passes over a zero time.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() {
		return b
	}
	if b.IsZero() || a.Before(b) {
		return a
	}
	return b
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
