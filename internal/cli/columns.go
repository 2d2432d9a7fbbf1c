package cli

import (
	"os"
	"strconv"

	"golang.org/x/term"
)

// columnsOf is the width at which text for the file wraps: COLUMNS, or else the terminal's. It is 0 for a pipe, where
// each fact stays on one line for grep.
func columnsOf(file *os.File) int {
	if columns, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil && columns >= 0 {
		return columns
	}
	columns, _, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return 0
	}
	return columns
}
