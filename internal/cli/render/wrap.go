package render

import (
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

// span is text in one tone. It has been quoted.
type span struct {
	tone tone
	text string
}

// piece is the part of a text, from one offset to another, that goes on one line.
type piece struct{ from, to int }

// cut divides a text at some of the spaces at those offsets, so that the first piece has at most first columns and each
// other at most rest. A piece with no such space in it stays longer.
func cut(text string, spaces []int, first, rest int) []piece {
	var pieces []piece
	from, fits, room := 0, 0, first
	for _, end := range append(spaces, len(text)) {
		if fits > from && columns(text[from:end]) > room {
			pieces = append(pieces, piece{from, fits})
			from, room = fits+1, rest
		}
		fits = end
	}
	return append(pieces, piece{from, len(text)})
}

func columns(text string) int { return utf8.RuneCountInString(text) }

// betweenWords finds the spaces at which prose may break. A `command` stays whole, so that it can be copied, and an
// arrow or a cross stays with what it points to.
func betweenWords(text string) []int {
	var spaces []int
	inCode := false
	for i, r := range text {
		switch {
		case r == '`':
			inCode = !inCode && strings.Contains(text[i+1:], "`")
		case r != ' ' || inCode:
		case strings.HasSuffix(text[:i], "→") || strings.HasSuffix(text[:i], "✗"):
		default:
			spaces = append(spaces, i)
		}
	}
	return spaces
}

// betweenArguments finds the spaces at which a backslash and a new line leave a command as it is. An option stays with
// its value if the two fit in room.
func betweenArguments(command string, room int) []int {
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return nil
	}
	breaks := make([]bool, len(command))
	for node := range syntax.Preorder(file) {
		call, ok := node.(*syntax.CallExpr)
		for i := 1; ok && i < len(call.Args); i++ {
			before, word := call.Args[i-1], call.Args[i]
			isValue := strings.HasPrefix(before.Lit(), "-") && !strings.HasPrefix(word.Lit(), "-")
			// A value with a command in it is cut there.
			substitutes := strings.HasPrefix(command[word.Pos().Offset():], `"$(`)
			together := substitutes || columns(command[before.Pos().Offset():word.End().Offset()]) <= room
			breaks[word.Pos().Offset()-1] = !isValue || !together
		}
	}
	var spaces []int
	for i, ok := range breaks {
		if ok && command[i] == ' ' {
			spaces = append(spaces, i)
		}
	}
	return spaces
}

// wrapCommand breaks a command into lines of room columns that a shell reads as the one line.
func wrapCommand(command string, room int) []string {
	const hang, goesOn = "  ", ` \`
	if columns(command) <= room {
		return []string{command}
	}
	first := room - len(goesOn)
	rest := first - len(hang)
	var lines []string
	for _, p := range cut(command, betweenArguments(command, rest), first, rest) {
		line := command[p.from:p.to]
		if p.from > 0 {
			line = hang + line
		}
		if p.to < len(command) {
			line += goesOn
		}
		lines = append(lines, line)
	}
	return lines
}
