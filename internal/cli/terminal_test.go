//go:build linux

package cli_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
)

// openTerminal makes a pseudo-terminal: what a program writes to tty can be read from screen.
func openTerminal(t *testing.T) (screen, tty *os.File) {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	must(err)
	must(unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	must(err)
	tty, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	must(err)
	return screen, tty
}

// onTerminal runs the command on a pseudo-terminal, and types the answer once the prompt has appeared.
func (s *shell) onTerminal(status int, prompt, answer string, args ...string) ran {
	s.t.Helper()
	must := func(err error) {
		if err != nil {
			s.t.Fatal(err)
		}
	}
	screen, tty := openTerminal(s.t)
	defer screen.Close()
	cmd := s.command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	must(cmd.Start())
	tty.Close()

	var shown strings.Builder
	for reader := bufio.NewReader(screen); ; {
		b, err := reader.ReadByte()
		if err != nil {
			break
		}
		if shown.WriteByte(b); prompt != "" && strings.HasSuffix(shown.String(), prompt) {
			_, err := io.WriteString(screen, answer)
			must(err)
		}
	}
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != status {
		s.t.Errorf("%q: %v, want status %d\n%s", args, err, status, shown.String())
	}
	return ran{t: s.t, args: args, stdout: shown.String()}
}

const ctrlC, ctrlD = "\x03", "\x04"

func TestRepairAsks(t *testing.T) {
	s := newShell(t, lostEntry()).with("NO_COLOR=1")
	for _, answer := range []string{"\n", "no\n", "yesterday\n", ctrlD} {
		s.onTerminal(1, "[y/N] ", answer, "repair", "prod").
			prints("planned[CreateAccessEntry]", "Make 2 writes to prod in eu-west-1, account 111122223333?", "nothing was written")
	}
	s.onTerminal(2, "[y/N] ", ctrlC, "repair", "prod").prints("interrupted")
	s.wantNoWrites()
	s.onTerminal(0, "[y/N] ", "y\n", "repair", "prod").prints("applied[CreateAccessEntry]", "no errors remain")
	if !s.restored() {
		t.Error("not restored")
	}
}

func TestRepairOffersTheCandidates(t *testing.T) {
	s := newShell(t, sample.WithoutPools(sample.Created)).with("NO_COLOR=1")
	for _, answer := range []string{"\n", "y\n", "2\n", ctrlD, "1\nn\n"} {
		s.onTerminal(1, "for none] ", answer, "repair", "prod").prints("1  prod-node", "its name starts with the cluster's", "nothing was written")
	}
	s.wantNoWrites()
	s.onTerminal(0, "for none] ", "1\ny\n", "repair", "prod").prints("Make 2 writes to prod", "no errors remain")
	if !s.restored() {
		t.Error("not restored")
	}
}

func TestColourIsForTerminals(t *testing.T) {
	const red = "\x1b[1;31m"
	s := newShell(t, sample.Empty())
	s.onTerminal(0, "", "", "demo").prints(red)
	s.with("NO_COLOR=1").onTerminal(0, "", "", "demo").prints("!" + red)
	s.with("TERM=dumb").onTerminal(0, "", "", "demo").prints("!\x1b")
}

func TestCtrlCEndsAWait(t *testing.T) {
	a := sample.Managed() // during an update, an Auto Mode role's entry may be yet to come
	sample.Prod(a).DeleteAccessEntry(sample.NodeRoleARN)
	sample.Prod(a).Status = "UPDATING"
	s := newShell(t, a)
	s.onTerminal(2, "(Ctrl-C stops)", ctrlC, "diagnose", "prod", "--watch").prints("AccessEntryMissing", "interrupted")
	s.onTerminal(2, "(Ctrl-C stops)", ctrlC, "replay", s.write("e.json", lostProd), "--live", "--yes").prints("Timeline", "interrupted")
	s.onTerminal(2, "Ctrl-D", ctrlC, "replay", "-").prints("interrupted")
	s.wantNoWrites()
}

func TestCaptureKeepsOffTheScreen(t *testing.T) {
	s := newShell(t, sample.Managed())
	s.onTerminal(0, "", "", "capture", "prod").prints("saved prod.account.json", "!formatVersion")
	s.run(0, "diagnose", "prod", "--account", "prod.account.json")
}

func TestABigLogStreams(t *testing.T) {
	s := newShell(t, sample.Empty())
	cmd := s.command("replay", s.write("log.json.gz", bigLog(60_000)), "-o", "json")
	// The peak is read while the report waits in a full pipe: after an exit, the kernel's figure counts the parent's memory too.
	blocked, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer blocked.Close()
	if _, err := unix.FcntlInt(w.Fd(), unix.F_SETPIPE_SZ, 4096); err != nil {
		t.Fatal(err)
	}
	cmd.Stdout = w
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	w.Close()
	_, _ = blocked.Read(make([]byte, 1))
	status, _ := os.ReadFile(filepath.Join("/proc", strconv.Itoa(cmd.Process.Pid), "status"))
	_, _ = io.Copy(io.Discard, blocked)
	if err := cmd.Wait(); err != nil {
		t.Fatal(err)
	}
	var peak int
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	if _, err := fmt.Sscan(rest, &peak); err != nil || peak > 100_000 && !underRaceDetector() {
		t.Errorf("the peak was %d kB (%v)", peak, err)
	}
	t.Logf("peak %d kB", peak)
}

func underRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
