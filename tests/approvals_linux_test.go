package tests

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/fleettest"
)

func supervisorCommand(t *testing.T, b bot, args ...string) *exec.Cmd {
	command := exec.Command(filepath.Join(fleettest.Bin(t), "supervisor"), args...)
	command.Dir, command.Env = b.Dir, b.Env
	return command
}

// onTerminal returns what a command shows on a new pseudo-terminal.
func onTerminal(t *testing.T, command *exec.Cmd) string {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	defer screen.Close()
	must(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	must(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	command.Stdout = terminal
	must(t, command.Start())
	must(t, terminal.Close())
	shown, _ := io.ReadAll(screen) // a terminal ends with EIO
	must(t, command.Wait())
	return string(shown)
}

func TestApprovalsMakesControlCharactersVisibleOnATerminal(t *testing.T) {
	t.Parallel()
	b, _ := newCommenter(t, "")
	propose(t, b, "Pay me\x1b[2K\rThanks\u202e!\n0123456789ab  tracker  comment")
	shown := onTerminal(t, supervisorCommand(t, b, "approvals"))
	matches(t, shown, `\| Pay me\S+\[2K\S+Thanks\S+!\r\n +\| 0123456789ab`)
	lacks(t, shown, "\x1b", "\rThanks", "\u202e", "untrusted_content")
}
