package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodemedic/nodemedic/internal/cli/status"
	"github.com/nodemedic/nodemedic/internal/quote"
	"github.com/nodemedic/nodemedic/internal/state"
)

// Status is what deployments' tables say. Its JSON form is public: fields may be added, never changed.
type Status struct {
	// Clusters are in order of profile and, within one, gravest first.
	Clusters []status.Cluster `json:"clusters"`
	Errors   []Failure        `json:"errors,omitempty"`

	// Unread are the errors that no cluster's row shows.
	Unread []Failure `json:"-"`
	Now    time.Time `json:"-"`
	// OneCluster is set if a cluster was asked for by name, and Profiles if several accounts were.
	OneCluster bool `json:"-"`
	Profiles   bool `json:"-"`
}

// Status gives each cluster a row, and ends by naming those that need someone.
func (p Printer) Status(d Status) error {
	d.Clusters = listed(d.Clusters)
	return p.show(d, func(s surface) {
		for _, clusters := range byProfile(d.Clusters, func(c status.Cluster) string { return c.Profile }) {
			if d.Profiles {
				s.heading(accountTitle(clusters[0].Profile, clusters[0].Account))
			}
			p.drawStatus(s, d, clusters)
		}
		if d.Profiles {
			s.heading(statusVerdict(d))
			p.drawTroubles(s, append(d.troubles(), unreadTroubles(d.Unread)...), true)
			return
		}
		for _, t := range unreadTroubles(d.Unread) {
			s.line(wary, strings.TrimPrefix(t.region+": ", ": ")+t.what)
		}
		if !d.OneCluster || len(d.Clusters) > 1 {
			s.line(statusTone(d), statusVerdict(d))
		}
	})
}

func needsSomeone(c status.Cluster) bool { return c.Health != status.OK && c.Health != status.Off }

// troubles has the gravest of all accounts first.
func (d Status) troubles() (troubles []trouble) {
	for _, health := range status.Healths() {
		for _, c := range d.Clusters {
			if c.Health == health && needsSomeone(c) {
				troubles = append(troubles, trouble{c.Profile, c.Name, c.Region, healthWord(health), d.gist(c)})
			}
		}
	}
	return troubles
}

func (p Printer) drawStatus(s surface, d Status, clusters []status.Cluster) {
	var rows [][]string
	var pauses []state.Pause
	for _, c := range clusters {
		looked := "never"
		if !c.LastLook.IsZero() {
			looked = age(d.Now.Sub(c.LastLook)) + " ago"
		}
		rows = append(rows, []string{c.Name, c.Region, healthWord(c.Health), nodeCounts(c.Nodes), looked, d.gist(c)})
		for _, pause := range c.Pauses {
			if !slices.Contains(pauses, pause) {
				pauses = append(pauses, pause)
			}
		}
	}
	p.drawTitled(s, []string{"cluster", "region", "state", "nodes", "last look", "open"}, rows)
	for _, pause := range pauses {
		s.line(wary, Pause(pause, clusters[0].Profile))
	}
	if d.OneCluster || p.Verbose {
		for _, c := range clusters {
			d.drawOpen(s, c)
		}
	}
}

func (d Status) drawOpen(s surface, c status.Cluster) {
	for _, open := range c.Open {
		where := c.Name + " (" + c.Region + ")"
		if len(open.Affects) > 0 {
			where = List(open.Affects, "and") + " in " + where
		}
		s.card(card{
			tone: toneOf(string(open.Severity)), tag: string(open.Severity), code: string(open.Code), title: open.Summary,
			rows: []row{text("affects", where), text("since", Time(open.Since)+", "+age(d.Now.Sub(open.Since))+" ago")},
		})
	}
	if needsSomeone(c) {
		s.line(plain, "to look now: "+Command(c.Profile, "diagnose", c.Name, "--region", c.Region))
	}
}

// gist is a row's last cell.
func (d Status) gist(c status.Cluster) string {
	var parts []string
	if len(c.Open) > 0 {
		first := fmt.Sprintf("%s for %s", c.Open[0].Code, age(d.Now.Sub(c.Open[0].Since)))
		if len(c.Open) > 1 {
			first += fmt.Sprintf(" and %d more", len(c.Open)-1)
		}
		parts = append(parts, first)
	}
	if c.Health == status.Failing {
		parts = append(parts, "nodes of "+List(c.FailingGroups, "and")+" do not join")
	}
	if c.Note != "" {
		parts = append(parts, c.Note)
	}
	if len(c.Pauses) > 0 {
		parts = append(parts, "writes paused")
	}
	return strings.Join(parts, "; ")
}

func healthWord(health status.Health) string {
	words := map[status.Health]string{status.Unread: notRead, status.Never: "never seen"}
	return cmp.Or(words[health], string(health))
}

func nodeCounts(nodes state.Nodes) string {
	if nodes.At.IsZero() {
		return "not counted"
	}
	var counts []string
	add := func(n int, what string) {
		if n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, what))
		}
	}
	add(nodes.Joined, "joined")
	add(nodes.NotReady, "not Ready")
	add(nodes.Stuck, "stuck")
	add(nodes.Unseen, notSeen)
	return cmp.Or(strings.Join(counts, ", "), "none")
}

// age is a time in its largest sensible unit, rounded down.
func age(d time.Duration) string {
	switch {
	case d < time.Minute:
		return "<1m"
	case d < 2*time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%dd", d/(24*time.Hour))
}

// statusVerdict counts the clusters in each state. Where no table follows, it names the first few with errors.
func statusVerdict(d Status) string {
	names := map[status.Health][]string{}
	for _, c := range d.Clusters {
		names[c.Health] = append(names[c.Health], c.Name)
	}
	var counts []string
	for _, health := range status.Healths() {
		these := names[health]
		words := map[status.Health]string{status.Error: "with errors", status.Warning: "with warnings"}
		count := fmt.Sprintf("%d %s", len(these), cmp.Or(words[health], healthWord(health)))
		if health == status.Error && !d.Profiles {
			count += " (" + few(these) + ")"
		}
		if len(these) > 0 {
			counts = append(counts, count)
		}
	}
	line := strings.TrimSuffix(Count(len(d.Clusters), "cluster")+": "+strings.Join(counts, ", "), ": ")
	if len(d.Unread) > 0 {
		line += "; the list is incomplete"
	}
	return line
}

func few(names []string) string {
	const most = 5
	if len(names) > most {
		return strings.Join(names[:most], ", ") + ", …"
	}
	return strings.Join(names, ", ")
}

func statusTone(d Status) tone {
	result := good
	if len(d.Errors) > 0 {
		result = wary
	}
	for _, c := range d.Clusters {
		switch c.Health {
		case status.Error, status.Failing:
			return bad
		case status.OK, status.Off:
		default:
			result = wary
		}
	}
	return result
}

// Pause says in a line what a pause stops, and until when.
func Pause(pause state.Pause, profile string) string {
	until := "you run " + Command(profile, strings.Fields("resume "+pause.Cluster)...)
	if !pause.Until.IsZero() {
		until = Time(pause.Until)
	}
	return fmt.Sprintf("writes to %s are paused until %s (by %s)", cmp.Or(pause.Cluster, "all clusters"), until, pause.By)
}

// Command is a command of ours for a person to run, with the profile if there is one.
func Command(profile string, words ...string) string {
	words = append([]string{"nodemedic"}, words...)
	if profile != "" {
		words = append(words, "--profile", profile)
	}
	return quote.Shell(words...)
}
