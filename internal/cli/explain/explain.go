// Package explain recognises the errors that people arrive with: EKS's health issues, the conditions of a NodeClass,
// lines of kubelet and nodeadm, and whole Terraform errors that hold one. It does no I/O, and never repeats the text,
// which may hold secrets.
package explain

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/nodemedic/nodemedic/internal/diagnose"
	"github.com/nodemedic/nodemedic/internal/finding"
)

// Match is an error that was recognised. Its JSON form is public.
type Match struct {
	Name    string `json:"name"`
	Meaning string `json:"meaning"`
	// Codes are the findings that may lie behind it.
	Codes []finding.Code `json:"codes"`
	// Next holds the commands to run. CLUSTER and ROLE stand for names that the text does not give.
	Next []string `json:"next"`
}

// Options are the caller's own, which the next command needs too.
type Options struct{ Profile, Region string }

var (
	// A colour code, also as a CI log or a Windows console spells it.
	colourCode = regexp.MustCompile(`(\x1b|\\x1b|\\u001b|\\033|\\e|\^\[|←|␛)\[[0-9;]*[A-Za-z]|\[[0-9;]+m`)
	// Terraform prints its errors one after the other.
	errorStart = regexp.MustCompile(` Error: `)
)

// plain is pasted text on one line, without its colours and its frame.
func plain(text string) string {
	text = strings.NewReplacer(`\n`, " ", `\t`, " ", `\"`, `"`).Replace(colourCode.ReplaceAllString(text, ""))
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool {
		const firstBoxDrawing, lastBoxDrawing = 0x2500, 0x257f
		return unicode.IsSpace(r) || r >= firstBoxDrawing && r <= lastBoxDrawing
	}), " ")
}

func words(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// spaced makes phrases comparable as whole words, whatever their case and punctuation.
func spaced(text string) string { return " " + strings.Join(words(text), " ") + " " }

// squeezed makes "node creation failure" equal NodeCreationFailure.
func squeezed(text string) string { return strings.Join(words(text), "") }

// Recognise gives one match for each kind of error in the text.
func Recognise(text string, options Options) []Match {
	var matches []Match
	for _, part := range errorStart.Split(plain(text), -1) {
		known, found := identify(part)
		if !found {
			continue
		}
		i := slices.IndexFunc(matches, func(m Match) bool { return m.Name == known.name })
		if i < 0 {
			i, matches = len(matches), append(matches, Match{Name: known.name, Meaning: known.meaning, Codes: known.likely()})
		}
		for _, command := range subjectOf(part).commands(known.next, options) {
			if !slices.Contains(matches[i].Next, command) {
				matches[i].Next = append(matches[i].Next, command)
			}
		}
	}
	return matches
}

// identify picks the error that the text is the name of, or else the first that it holds.
func identify(text string) (knownError, bool) {
	all, whole, inWords := knownErrors(), squeezed(text), spaced(text)
	i := slices.IndexFunc(all, func(e knownError) bool { return e.isCalled(whole) })
	if i < 0 {
		i = slices.IndexFunc(all, func(e knownError) bool { return e.isIn(inWords) })
	}
	if i < 0 {
		return knownError{}, false
	}
	return all[i], true
}

// knownError is one row of the table.
type knownError struct {
	name string
	// signs are phrases, parted by |, of which the text must hold one. A phrase with … in it may have any words there.
	// The name is a sign too, unless it is among alone: words that mean this error only if nothing else is given.
	signs, alone string
	meaning      string
	// codes are parted by spaces.
	codes string
	next  step
}

func (e knownError) phrases() []string {
	phrases := strings.FieldsFunc(e.signs, func(r rune) bool { return r == '|' })
	if !slices.Contains(strings.Split(e.alone, "|"), e.name) {
		phrases = append(phrases, e.name)
	}
	return phrases
}

func (e knownError) isCalled(whole string) bool {
	return whole != "" && slices.ContainsFunc(append(e.phrases(), strings.Split(e.alone, "|")...), func(name string) bool {
		return squeezed(name) == whole
	})
}

func (e knownError) isIn(inWords string) bool {
	return slices.ContainsFunc(e.phrases(), func(phrase string) bool {
		rest := inWords
		for part := range strings.SplitSeq(phrase, "…") {
			_, after, found := strings.Cut(rest, spaced(part))
			if !found {
				return false
			}
			rest = " " + after
		}
		return true
	})
}

func (e knownError) likely() []finding.Code {
	codes := []finding.Code{}
	for code := range strings.FieldsSeq(e.codes) {
		codes = append(codes, finding.Code(code))
	}
	return codes
}

// Names lists the errors that are known by one word, for completion and for near misses.
func Names() []string {
	var names []string
	for _, e := range knownErrors() {
		for _, phrase := range e.phrases() {
			if len(words(phrase)) == 1 && unicode.IsUpper(rune(phrase[0])) {
				names = append(names, phrase)
			}
		}
	}
	return names
}

// Codes gives the codes that the text is made of, or that head a pasted finding of ours.
func Codes(text string) []finding.Code {
	text = plain(text)
	whole, inWords := squeezed(text), spaced(text)
	var headings, named []finding.Code
	for _, code := range diagnose.Codes() {
		switch {
		case squeezed(code) == whole:
			return []finding.Code{finding.Code(code)}
		case strings.Contains(text, "["+code+"]"):
			headings = append(headings, finding.Code(code))
		case strings.Contains(inWords, spaced(code)):
			named = append(named, finding.Code(code))
		}
	}
	if len(headings) == 0 && len(named) == strings.Count(inWords, " ")-1 {
		return named
	}
	return headings
}

// Search gives the codes whose name or description has each of a few words, those that name one first.
func Search(text string) []finding.Code {
	const few = 6
	wanted := words(text)
	if len(wanted) == 0 || len(wanted) > few {
		return nil
	}
	var found []finding.Code
	for _, area := range diagnose.Catalogue() {
		for _, check := range area.Checks {
			described := spaced(string(check.Code) + " " + check.Doc)
			if !slices.ContainsFunc(wanted, func(word string) bool { return !strings.Contains(described, " "+word) }) {
				found = append(found, check.Code)
			}
		}
	}
	inName := func(code finding.Code) (n int) {
		for _, word := range wanted {
			n += min(1, strings.Count(strings.ToLower(string(code)), word))
		}
		return n
	}
	slices.SortStableFunc(found, func(a, b finding.Code) int { return cmp.Compare(inName(b), inName(a)) })
	return found
}
