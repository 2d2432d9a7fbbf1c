package render

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/result"
)

// Event says what became of a saved event or, in a big log, of Count events of one kind.
type Event struct {
	// File and Line are those of the first.
	File string `json:"file"`
	Line int    `json:"line"`
	// Outcome is Decoded, Ignored or Missed.
	Outcome string `json:"outcome"`
	Name    string `json:"name,omitempty"`
	Cluster string `json:"cluster,omitempty"`
	Region  string `json:"region,omitempty"`
	// Detail is what the event says, and Reason why it was not replayed.
	Detail string `json:"detail,omitempty"`
	Reason string `json:"reason,omitempty"`
	Count  int    `json:"count"`
}

// The outcomes of an event.
const (
	Decoded = "decoded"
	Ignored = "ignored" // no trigger
	Missed  = "missed"  // a trigger, about something that the account lacks
)

// Replay is the story of events in one account.
type Replay struct {
	// Title tells it from others in one report.
	Title string
	// Incident, if set, says what the story is about, and takes the place of the file's name.
	Incident string
	Events   []Event
	// Clock names the clock that the steps ran on.
	Clock    string
	Steps    []Step
	Clusters []result.Cluster
}

// Step is a pass, or an event that led to none.
type Step struct {
	At time.Time
	// Event is empty for a follow-up.
	Event string
	Pass  *result.Cluster
}

// timelineRows is how much of a timeline is shown without Verbose.
const timelineRows = 60

// Replays shows what each event decoded to, what happened when, and how each cluster ended.
func (p Printer) Replays(replays []Replay, failures []Failure) error {
	d := Document{Errors: failures}
	for _, r := range replays {
		d.Clusters, d.Events = append(d.Clusters, r.Clusters...), append(d.Events, r.Events...)
	}
	return p.show(d.filled(), func(s surface) {
		for _, r := range replays {
			p.drawStory(s, r)
			above := 1 + height(func(t *terminal) { p.drawStory(t, r) })
			for _, c := range r.Clusters {
				p.drawCluster(s, c, above)
			}
		}
	})
}

func (p Printer) drawStory(s surface, r Replay) {
	if r.Incident != "" && p.brief() { // the timeline has each of its events
		s.heading(r.Incident)
	} else if len(r.Events) > 0 {
		drawEvents(s, r, p.brief())
	}
	if rows := r.timeline(); len(rows) > 0 {
		s.heading("Timeline, on the " + r.Clock + " from " + Time(r.Steps[0].At))
		if more := len(rows) - timelineRows; more > 1 && !p.Verbose {
			gap := []string{"", "", "", fmt.Sprintf("… %d more lines, which --verbose shows", more)}
			rows = slices.Concat(rows[:timelineRows/2], [][]string{gap}, rows[len(rows)-timelineRows/2:])
		}
		s.table([]string{"time", "cluster", "step", "detail"}, rows)
	}
}

// drawEvents gives each event a row or, in brief text, each run of events that say the same.
func drawEvents(s surface, r Replay, brief bool) {
	total := 0
	var rows [][]string
	oneFile := true
	for _, e := range r.Events {
		total, oneFile = total+e.Count, oneFile && e.File == r.Events[0].File
	}
	summed := total > len(r.Events)
	repeats := 0
	for i, e := range r.Events {
		if folds := brief && !summed && e.Reason == ""; folds && i > 0 && e.Detail == r.Events[i-1].Detail && r.Events[i-1].Reason == "" {
			repeats++
			rows[len(rows)-1][2] = fmt.Sprintf("%s, %d times", e.Detail, repeats)
			continue
		}
		repeats = 1
		where := fmt.Sprintf("%s:%d", filepath.Base(e.File), e.Line)
		if summed {
			where = fmt.Sprintf("%d ×", e.Count)
		} else if oneFile {
			where = fmt.Sprintf("line %d", e.Line)
		}
		rows = append(rows, []string{where, e.Outcome, cmp.Or(e.Detail, e.Reason)})
		if e.Detail != "" && e.Reason != "" {
			rows = append(rows, []string{"", "", e.Reason})
		}
	}
	heading := Count(total, "event")
	switch {
	case r.Incident != "":
		heading += ": " + r.Incident
	case oneFile && !summed:
		heading += " in " + r.Events[0].File
	case r.Title != "":
		heading += " for " + r.Title
	}
	s.heading(heading)
	s.table([]string{"where", "outcome", "detail"}, rows)
}

// timeline keeps what is news in each step.
func (r Replay) timeline() [][]string {
	var rows [][]string
	story := story{told: map[string]string{}, open: map[string][]finding.Finding{}, last: map[string]int{}}
	for i, step := range r.Steps {
		if step.Pass != nil {
			for _, f := range step.Pass.Findings {
				story.last[title(*step.Pass)+f.Key()] = i
			}
			if len(step.Pass.Settling) > 0 {
				story.last[title(*step.Pass)] = i
			}
		}
	}
	// quiet is the event in the last row, if nothing came of it, and repeats how often that was so.
	quiet, repeats := "", 0
	for i, step := range r.Steps {
		var lines [][2]string
		cluster := ""
		if pass := step.Pass; pass != nil {
			cluster = pass.Name
			end := result.Cluster{}
			if j := slices.IndexFunc(r.Clusters, func(c result.Cluster) bool { return title(c) == title(*pass) }); j >= 0 {
				end = r.Clusters[j]
			}
			lines = append(lines, story.news(i, step, end)...)
		}
		switch {
		case len(lines) > 0:
			quiet = ""
		case step.Event == "":
		case step.Event == quiet:
			repeats++
			rows[len(rows)-1][3] = fmt.Sprintf("%s, %d times", quiet, repeats)
			continue
		default:
			quiet, repeats = step.Event, 1
		}
		if step.Event != "" {
			lines = slices.Insert(lines, 0, [2]string{"event", step.Event})
		}
		at := "+" + step.At.Sub(r.Steps[0].At).Round(time.Second).String()
		for _, line := range lines {
			rows = append(rows, []string{at, cluster, line[0], line[1]})
			at, cluster = "", ""
		}
	}
	return rows
}

// story remembers what a timeline has said.
type story struct {
	// told holds the latest word on each topic, and open each cluster's findings that have been told of.
	told map[string]string
	open map[string][]finding.Finding
	// last is the last step that saw each finding, and each cluster unsettled.
	last map[string]int
}

func (s story) news(index int, step Step, end result.Cluster) (lines [][2]string) {
	pass, cluster := step.Pass, title(*step.Pass)
	tell := func(topic, state, kind, detail string) bool {
		fresh := s.told[cluster+topic] != state
		if s.told[cluster+topic] = state; fresh && detail != "" {
			lines = append(lines, [2]string{kind, detail})
		}
		return fresh
	}
	if settling := strings.Join(pass.Settling, ", "); len(pass.Settling) > 0 {
		tell("status", settling, "status", settling)
	} else if s.told[cluster+"status"] != "" && s.last[cluster] < index {
		tell("status", "", "status", cmp.Or(strings.Join(pass.Settled, ", "), "nothing is being created or updated any more"))
	}
	tell("note", pass.Note, "note", pass.Note)
	s.open[cluster] = slices.DeleteFunc(s.open[cluster], func(f finding.Finding) bool {
		return s.last[cluster+f.Key()] < index && fate(end, f) == "cleared" && tell(f.Key(), "cleared", "cleared", string(f.Code))
	})
	for _, f := range pass.Findings {
		if tell(f.Key(), string(f.Severity), "found", fmt.Sprintf("%s[%s]: %s", f.Severity, f.Code, f.Summary)) {
			s.open[cluster] = append(s.open[cluster], f)
		}
		if !stands(*pass, f) {
			delete(s.told, cluster+f.Key()) // news again if it comes back
		}
	}
	verified := 0
	for _, a := range pass.Actions {
		topic := string(a.Kind) + a.PrincipalARN
		switch {
		case a.Status == result.Applied:
			tell(topic, fmt.Sprint(index), "applied", Describe(a))
			if a.Verified {
				verified++
			}
		case a.NotBefore.After(step.At):
			wait := a.NotBefore.Sub(step.At).Round(time.Second)
			why := strings.TrimPrefix(a.Reason, "waiting until "+a.NotBefore.Format(time.RFC3339)+" ")
			tell("wait"+a.PrincipalARN, a.NotBefore.String(), "waits", wait.String()+" "+why)
		default:
			tell(topic, string(a.Status)+a.Guard, string(a.Status), Describe(a)+": "+a.Reason)
		}
	}
	if verified > 0 {
		lines = append(lines, [2]string{"verified", Count(verified, "write") + " read back from EKS"})
	}
	return lines
}
