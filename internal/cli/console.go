package cli

import (
	"fmt"
	"os"
	"runtime"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/nodemedic/nodemedic/internal/quote"
)

// progressInterval is the silence after which progress goes to a log, where it cannot be overwritten.
const progressInterval = 5 * time.Second

// console is stderr. All that passes through it is quoted.
type console struct {
	mu     sync.Mutex
	stderr *os.File
	// redraws is set on a terminal, and drawn while a line of progress is on it.
	redraws, drawn bool
	lastWord       time.Time
	// holds is set for one of several accounts that are read at once. Its notes wait in held, and it shows no progress.
	holds bool
	held  []string
}

func newConsole(stderr *os.File) *console {
	return &console{stderr: stderr, redraws: takesEscapes(stderr), lastWord: time.Now()}
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func takesEscapes(file *os.File) bool {
	oldWindowsConsole := runtime.GOOS == "windows" && os.Getenv("WT_SESSION") == "" && os.Getenv("TERM") == ""
	return isTerminal(file) && os.Getenv("TERM") != "dumb" && !oldWindowsConsole
}

func takesColor(file *os.File) bool { return takesEscapes(file) && os.Getenv("NO_COLOR") == "" }

// note says something that is not the result.
func (c *console) note(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.say(fmt.Sprintf(format, args...))
}

func (c *console) say(text string) {
	if c.holds {
		c.held = append(c.held, text)
		return
	}
	c.erase()
	fmt.Fprintln(c.stderr, "nodemedic: "+quote.Line(text))
	c.lastWord = time.Now()
}

// progress says what is taking time.
func (c *console) progress(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.holds {
		return
	}
	text := fmt.Sprintf(format, args...) + "…"
	if !c.redraws {
		if time.Since(c.lastWord) >= progressInterval {
			c.say(text)
		}
		return
	}
	line := []rune(quote.Line(text))
	if width, _, err := term.GetSize(int(c.stderr.Fd())); err == nil && width > 0 {
		line = line[:min(len(line), width-1)] // a wrapped line could not be erased
	}
	c.erase()
	fmt.Fprint(c.stderr, string(line))
	c.drawn = true
}

func (c *console) clearProgress() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.erase()
}

func (c *console) erase() {
	if c.drawn {
		fmt.Fprint(c.stderr, "\r\x1b[K")
		c.drawn = false
	}
}
