// Package quote keeps text from users and from AWS as text in the languages that nodemedic writes.
package quote

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// unprintable covers control characters, and the format characters that reorder or hide text.
func unprintable(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}

// Line makes text safe to show on one line of a terminal or a message: what could move the cursor, colour
// the screen or start a new line is spelled out.
func Line(text string) string {
	var b strings.Builder
	for _, r := range text {
		switch {
		case r == '\n':
			b.WriteString(`\n`)
		case r == '\r':
			b.WriteString(`\r`)
		case r == '\t':
			b.WriteString(`\t`)
		case unprintable(r):
			b.WriteString(unicodeEscape(r))
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}

func unicodeEscape(r rune) string {
	if r > 0xffff {
		return fmt.Sprintf(`\U%08x`, r)
	}
	return fmt.Sprintf(`\u%04x`, r)
}

// Shell joins words into one command line, each read back by the shell as exactly that word.
func Shell(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = shellWord(word)
	}
	return strings.Join(quoted, " ")
}

func shellWord(word string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:=,@+%"
	switch {
	case word != "" && word[0] != '=' && strings.Trim(word, plain) == "":
		return word
	case utf8.ValidString(word) && !strings.ContainsFunc(word, unprintable):
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	// The $'…' form keeps the command on one printable line.
	var b strings.Builder
	for _, c := range []byte(word) {
		if c < ' ' || c > '~' || strings.IndexByte(`'\!`, c) >= 0 {
			fmt.Fprintf(&b, `\%03o`, c)
		} else {
			b.WriteByte(c)
		}
	}
	return "$'" + b.String() + "'"
}

// HCL is text as a Terraform string literal, with no interpolation left in it.
func HCL(text string) string {
	text = strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text)
	// Escaping the brace works after any run of $ or %, which doubling the sign does not.
	return `"` + Line(strings.NewReplacer("${", `$\u007b`, "%{", `%\u007b`).Replace(text)) + `"`
}

// HCLName turns text into a Terraform resource name.
func HCLName(text string) string {
	name := strings.Map(func(r rune) rune {
		if r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
			return unicode.ToLower(r)
		}
		return '_'
	}, text)
	if name == "" || unicode.IsDigit(rune(name[0])) {
		return "_" + name
	}
	return name
}

// Markdown is text as inline Markdown that renders as that text, also in a table cell.
func Markdown(text string) string {
	var b strings.Builder
	before := ' '
	for _, r := range Line(text) {
		if strings.ContainsRune("\\`*_[]<>|&~#!$", r) {
			b.WriteByte('\\')
		}
		b.WriteRune(r)
		// On a pull request it would mention someone, whatever escapes it. A word joiner is not seen.
		if r == '@' && !unicode.IsLetter(before) && !unicode.IsDigit(before) {
			b.WriteString("&#8288;")
		}
		before = r
	}
	return b.String()
}

// Fence is a Markdown code block whose fence is longer than any run of backticks in code.
func Fence(language, code string) string {
	fence := "```"
	for strings.Contains(code, fence) {
		fence += "`"
	}
	return fence + language + "\n" + strings.TrimRight(code, "\n") + "\n" + fence + "\n"
}
