package notify_test

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/notify"
	"github.com/nodemedic/nodemedic/internal/result"
	"github.com/nodemedic/nodemedic/internal/state"
)

// filledWith puts text, n times over in lists, wherever a name or a message from outside can stand.
func filledWith(text string, n int) state.Notice {
	notice, list := opened(), slices.Repeat([]string{text}, n)
	fix := finding.Advise(text).Run("echo", text).Declare(finding.Resource("kind", text).Text("name", text))
	notice.Cluster = text
	notice.Finding = &finding.Finding{
		Code: "Code", Severity: finding.Error, Resource: text, Summary: text, Evidence: list, Affects: list, Fix: fix,
		Paths: slices.Repeat([]finding.Path{{To: text, Hops: list, Blocked: text}}, n), ChangedBy: &finding.Change{Call: text, By: text, Session: text},
	}
	notice.Actions = slices.Repeat([]result.Action{{PrincipalARN: text, Reason: text, Terraform: fix.Terraform}}, n)
	return notice
}

type chatMessage struct {
	Content  struct{ Title, Description string }
	Metadata struct{ Summary, ThreadID string }
}

func TestHostileTextStaysText(t *testing.T) {
	var (
		code = regexp.MustCompile("(?s)```\n[^`]*\n```|`[^`\n]+`")
		ours = regexp.MustCompile(`(?m)^\*Console:\* https://console\.aws\.amazon\.com/[\w/?=#%+.~-]+$|^\*[A-Z][a-z]+:\*`)
	)
	for _, hostile := range []string{
		"<!channel> @here <@U123> <at>all</at> &lt;!everyone&gt;",
		"[click](https://example.com) <https://example.com|click> ![x](y) www.example.com",
		"*bold* _it_ ~no~ :smile: # big\n> quoted\n*Fix:* forged\nFix: forged",
		"``` ` ```` \\",
		"$(id) ${x} \"'\x1b[31m\r\u202e\u2028\x00\xff",
	} {
		text, chat := newRig(t, config.Settings{}), newRig(t, config.Settings{NotifyFormat: "chat"})
		text.send(filledWith(hostile, 2), asIncident(filledWith(hostile, 2)))
		chat.send(asIncident(filledWith(hostile, 2)))

		summary := decode[struct{ Finding struct{ Summary string } }](t, text.EventBridge.From(notify.Source)[0].Detail).Finding.Summary
		if summary != strings.ToValidUTF8(hostile, "\ufffd") {
			t.Errorf("the event changed %q to %q", hostile, summary)
		}
		mail := text.SNS.Published()[0]
		if strings.ContainsFunc(mail.Subject, func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Errorf("subject %q", mail.Subject)
		}
		posted := decode[chatMessage](t, []byte(chat.SNS.Published()[0].Message))
		for _, shown := range []string{mail.Message, posted.Content.Description} {
			if strings.ContainsFunc(shown, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) ||
				strings.Count(shown, "\nFix:")+strings.Count(shown, "\n*Fix:*") != 1 {
				t.Errorf("control characters or a forged line in %q", shown)
			}
		}
		for _, shown := range []string{posted.Content.Title, posted.Content.Description, posted.Metadata.Summary} {
			prose := ours.ReplaceAllString(code.ReplaceAllString(shown, ""), "")
			if strings.ContainsAny(shown, "<@") || strings.Contains(shown, "&lt;") || strings.ContainsAny(prose, "*_~`[]#>") || strings.Contains(prose, "://") {
				t.Errorf("markup survives in:\n%s", shown)
			}
		}
	}
}

func TestHugeNoticesAreCutToFit(t *testing.T) {
	for _, text := range []string{strings.Repeat("é", 50_000), strings.Repeat("\x01 ", 900), strings.Repeat("\x7f", 900), strings.Repeat("<", 2000), "short"} {
		for _, format := range []string{"text", "chat"} {
			r, notice := newRig(t, config.Settings{NotifyFormat: format}), filledWith(text, 40)
			incident := asIncident(notice)
			incident.Message.New = slices.Repeat(incident.Message.New, 2)
			r.send(notice, notice, incident)
			if size := len(r.EventBridge.From(notify.IncidentSource)[0].Detail); size > 62<<10 {
				t.Errorf("%.8q: an incident of %d bytes", text, size)
			}
			event := r.EventBridge.From(notify.Source)[0]
			got := decode[struct {
				Truncated bool
				Finding   struct{ Fix finding.Fix }
			}](t, event.Detail)
			if len(event.Detail) > 62<<10 || !got.Truncated {
				t.Errorf("%.8q: a detail of %d bytes, truncated %v", text, len(event.Detail), got.Truncated)
			}
			if cli := got.Finding.Fix.CLI; cli != "" && cli != notice.Finding.Fix.CLI {
				t.Errorf("%.8q: part of a command was sent", text)
			}
			message := r.SNS.Published()[0].Message
			if !strings.Contains(message, "left out") {
				t.Errorf("%.8q: the %s message hides that it was cut", text, format)
			}
			if format == "chat" {
				if c := decode[chatMessage](t, []byte(message)).Content; len(c.Title) > 250 || len(c.Description) > 8000 || strings.Count(c.Description, "`")%2 != 0 {
					t.Errorf("%.8q: a title of %d bytes and a description of %d, or an open code span", text, len(c.Title), len(c.Description))
				}
			}
		}
	}
}

func TestOneThreadPerIncident(t *testing.T) {
	r, another := newRig(t, config.Settings{NotifyFormat: "chat"}), asIncident(opened())
	another.Message.Incident.Key += "-2"
	r.send(asIncident(opened()), asIncident(repaired()), another)
	var threads []string
	for _, n := range r.SNS.Published() {
		threads = append(threads, decode[chatMessage](t, []byte(n.Message)).Metadata.ThreadID)
	}
	if threads[0] != threads[1] || threads[0] == threads[2] {
		t.Errorf("threads: %v", threads)
	}
}

func TestAnyTextIsDelivered(t *testing.T) {
	pieces := []string{" ", " ", "a", "é", "✗", "`", "*", ":", ".", "<", "\n", "\x00", "\xff", strings.Repeat("w", 120)}
	random := rand.New(rand.NewPCG(1, 2))
	for range 80 {
		var text strings.Builder
		for range random.IntN(1 << random.IntN(11)) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		r := newRig(t, config.Settings{NotifyFormat: "chat"})
		r.send(asIncident(filledWith(text.String(), random.IntN(5))))
		if c := decode[chatMessage](t, []byte(r.SNS.Published()[0].Message)).Content; len(c.Title) > 250 || len(c.Description) > 8000 || c.Description == "" {
			t.Fatalf("a title of %d bytes and a description of %d for %q", len(c.Title), len(c.Description), &text)
		}
	}
}
