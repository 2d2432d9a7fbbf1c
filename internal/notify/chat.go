package notify

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"unicode"

	"github.com/nodemedic/nodemedic/internal/quote"
)

// chatNotification is the "custom notification" that AWS's chat integration posts to Slack and Teams.
type chatNotification struct {
	Version string `json:"version"`
	Source  string `json:"source"`
	ID      string `json:"id,omitempty"`
	Content struct {
		TextType    string `json:"textType"`
		Title       string `json:"title"`
		Description string `json:"description"`
	} `json:"content"`
	Metadata struct {
		ThreadID string `json:"threadId"`
		Summary  string `json:"summary"`
		// EnableCustomActions would hang the channel's command buttons on the message.
		EnableCustomActions bool `json:"enableCustomActions"`
	} `json:"metadata"`
}

// The integration's limits are in characters, so counting bytes errs on the safe side.
const (
	maxChatTitle       = 250
	maxChatDescription = 8000
)

func (m message) chat(d detail) string {
	c := chatNotification{Version: "1.0", Source: "custom", ID: d.ID}
	c.Content.TextType = "client-markdown"
	c.Content.Title = chatText(m.title, maxChatTitle)
	c.Metadata.Summary = c.Content.Title
	// All the messages about one incident share a thread.
	thread := sha256.Sum256([]byte(d.Incident.Key))
	c.Metadata.ThreadID = hex.EncodeToString(thread[:16])

	// Teams needs a blank line to break one.
	blocks := []string{chatText(m.summary, 2*maxText) + "\n\n"}
	if m.link != "" {
		blocks = append(blocks, "*Console:* "+m.link+"\n\n")
	}
	for _, s := range m.sections {
		blocks = append(blocks, strings.TrimSpace("*"+s.label+":* "+chatText(s.text, 2*maxText))+"\n"+chatCode(s.code)+"\n")
	}
	c.Content.Description = strings.TrimSpace(fit(blocks, maxChatDescription))
	return toJSON(c)
}

// chatText keeps text as text in Slack and in Teams, which share no way to escape. A word that either could read as
// markup, an emoji or a link becomes a code span. Mentions work even there, so their signs become lookalikes.
func chatText(text string, room int) string {
	var words []string
	longest := room / 2
	for word := range strings.FieldsSeq(quote.Line(text)) {
		word = clip(strings.Map(defuse, word), longest)
		if core := strings.TrimRight(word, ".,;:"); strings.ContainsFunc(core, mayBeMarkup) {
			word = "`" + core + "`" + word[len(core):]
		}
		if room -= len(word) + 1; room < len("...") {
			words = append(words, "...")
			break
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func mayBeMarkup(r rune) bool { return r <= unicode.MaxASCII && strings.ContainsRune(`*_~[]:#|\!`, r) }

func defuse(r rune) rune {
	switch r {
	case '<':
		return '‹'
	case '>':
		return '›'
	case '@':
		return '＠'
	case '&':
		return '＆'
	case '`':
		return 'ˋ'
	}
	return r
}

// chatCode leaves out code that could mention someone or close its fence: with lookalikes it would be other code.
func chatCode(code string) string {
	switch {
	case code == "":
		return ""
	case strings.ContainsAny(code, "<@`&"):
		return "(code left out, since chat would read part of it as markup; the command line shows it)\n"
	}
	return "```\n" + codeLines(code, "") + "```\n"
}
