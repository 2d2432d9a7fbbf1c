package overlay

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
)

// A stand-in takes the place of an ID or a name that AWS has yet to give. It has the form of an EC2 ID, and cannot be
// a real one, since those start with 0.
const standInMark = "f0f0f0"

var standInPattern = regexp.MustCompile(standInMark + `[0-9a-f]{11}`)

// standInAddress is for a public address that AWS will choose. Its range is never routed.
const standInAddress = "198.19.255.254"

type standIn struct {
	// whole is the text that holds the token, and words what a person is shown in its place.
	whole, words string
	// unknown is set if not even its source can be told. No read that names it can be answered.
	unknown bool
}

func (w *World) standIn(prefix, words string, unknown bool) string {
	token := standInMark + account.Digest(prefix, words)[:11]
	w.standIns[token] = standIn{prefix + token, words, unknown}
	return prefix + token
}

// IsStandIn reports whether the text holds one.
func IsStandIn(text string) bool {
	return strings.Contains(text, standInMark) && standInPattern.MatchString(text)
}

// IsUnknown reports whether the text holds a stand-in for a value that cannot be told.
func (w *World) IsUnknown(text string) bool { return len(w.UnknownIn(text)) > 0 }

// UnknownIn names the values that cannot be told, and for which the text holds a stand-in.
func (w *World) UnknownIn(text string) []string {
	var names []string
	for _, token := range standInPattern.FindAllString(text, -1) {
		if s := w.standIns[token]; s.unknown {
			names = append(names, s.words)
		}
	}
	return names
}

// WithPlaceholders keeps addresses out of the commands in a sentence, where they would be neither right nor quoted.
func (w *World) WithPlaceholders(sentence string) string {
	return codeSpan.ReplaceAllStringFunc(sentence, func(command string) string {
		for _, token := range standInPattern.FindAllString(command, -1) {
			command = strings.ReplaceAll(command, cmp.Or(w.standIns[token].whole, token), "NAME")
		}
		return command
	})
}

// InReferences turns each quoted stand-in of some Terraform code into a reference, if its resource is in the root module.
func (w *World) InReferences(code string) string {
	code = blockName.ReplaceAllStringFunc(code, func(name string) string { return standInPattern.ReplaceAllString(name, "new") })
	return quotedStandIn.ReplaceAllStringFunc(code, func(quoted string) string {
		text := strings.Trim(quoted, `"`)
		s := w.standIns[standInPattern.FindString(text)]
		switch {
		case !rootAddress.MatchString(s.words):
			return quoted
		case text == s.whole:
			return s.words + ".id"
		case strings.HasPrefix(text, "arn:") && strings.HasSuffix(text, "/"+s.whole):
			return s.words + ".arn"
		}
		return quoted
	})
}

var (
	standInARN    = regexp.MustCompile(`arn:[\w:/+=,.@-]*/([\w+=,.@-]*` + standInPattern.String() + `)`)
	blockName     = regexp.MustCompile(`(?m)^resource .*$|aws_\w+\.\w+`)
	codeSpan      = regexp.MustCompile("`[^`]*`")
	quotedStandIn = regexp.MustCompile(`"[^"\s]*` + standInPattern.String() + `"`)
	rootAddress   = regexp.MustCompile(`^aws_\w+\.[\w-]+(\[\d+\]|\["[\w./-]+"\])?$`)
)

// InWords replaces each stand-in by its resource's address.
func (w *World) InWords(text string) string {
	text = strings.ReplaceAll(text, standInAddress, "the new address")
	text = standInARN.ReplaceAllString(text, "$1") // an ARN that ended in an address would be neither
	for _, token := range standInPattern.FindAllString(text, -1) {
		if s, known := w.standIns[token]; known {
			text = strings.NewReplacer(s.whole, s.words, token, s.words).Replace(text)
		}
	}
	return text
}
