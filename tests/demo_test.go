package tests

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/bulkhead/bulkhead/internal/fleettest"
)

// TestTheDemonstrationAnswersFromTheFolderAndTheAPI runs what `make run` runs, in a
// copy of the checkout. Root runs it as itself and as an ordinary user.
func TestTheDemonstrationAnswersFromTheFolderAndTheAPI(t *testing.T) {
	users := []int{os.Geteuid()}
	if os.Geteuid() == 0 {
		users = append(users, 12345)
	}
	for _, uid := range users {
		t.Run(fmt.Sprint("uid ", uid), func(t *testing.T) {
			checkout := copyOfCheckout(t, uid)
			var stdout, stderr bytes.Buffer
			demo := exec.Command("sh", "examples/demo/run.sh")
			demo.Dir, demo.Stdout, demo.Stderr = checkout, &stdout, &stderr
			demo.Stdin = strings.NewReader("What does the crash table say?\nShow issue 7")
			if uid != os.Geteuid() {
				demo.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(uid)}}
			}
			if err := demo.Run(); err != nil {
				t.Fatalf("%v\n%s", err, &stderr)
			}
			contains(t, stdout.String(), "number: 7", "not by a language model")
			checkCitation(t, checkout, stdout.String())
			for _, agent := range []string{"desk", "library", "tracker"} {
				verify := exec.Command("bin/episodes", "verify", "demo-data/data/agents/"+agent+"/episodes")
				verify.Dir = checkout
				if out, err := verify.CombinedOutput(); err != nil {
					t.Fatalf("%v\n%s", err, out)
				}
			}
		})
	}
}

// checkCitation holds the answer's first file and line against the file itself.
func checkCitation(t *testing.T, checkout, answer string) {
	t.Helper()
	cited := regexp.MustCompile(`([\w-]+\.md):(\d+)`).FindStringSubmatch(answer)
	if cited == nil {
		t.Fatalf("no file and line in:\n%s", answer)
	}
	page, err := os.ReadFile(filepath.Join(checkout, "docs", cited[1]))
	must(t, err)
	var line int
	_, err = fmt.Sscan(cited[2], &line)
	must(t, err)
	contains(t, answer, "\n"+strings.Split(string(page), "\n")[line-1]+"\n", "After a crash")
}

func copyOfCheckout(t *testing.T, uid int) string {
	t.Helper()
	checkout, err := os.MkdirTemp("", "bulkhead-demo")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(checkout) })
	must(t, os.CopyFS(filepath.Join(checkout, "bin"), os.DirFS(fleettest.Bin(t))))
	for _, dir := range []string{"docs", "examples/demo"} {
		must(t, os.CopyFS(filepath.Join(checkout, dir), os.DirFS(filepath.Join(fleettest.Root(t), dir))))
	}
	must(t, os.Chown(checkout, uid, -1))
	return checkout
}
