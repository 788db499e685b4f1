//go:build real || full

// Package giteatest runs a throwaway Gitea on loopback for one test.
//
// It needs `gitea` and `git` on PATH, and fails the test without them. Gitea
// refuses to run as root, so under root it runs as nobody.
package giteatest

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/porttest"
)

const (
	// Repo is the path, below [Server.API], of a private repository with no issues.
	Repo = "/repos/acme/shop"

	nobody    = 65534
	startTime = 3 * time.Minute
)

// Server is a running Gitea with one user, who owns [Repo].
type Server struct {
	API   string // such as http://127.0.0.1:3000/api/v1
	Token string // for "Authorization: token ..."
}

// The root URL differs from the address, as it does behind a proxy, and pages are
// short, so that a few issues show paging.
const settings = `RUN_MODE = prod
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %d
ROOT_URL = http://gitea.invalid/
LOCAL_ROOT_URL = http://127.0.0.1:%[1]d/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[api]
MAX_RESPONSE_ITEMS = 3
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[log]
LEVEL = warn
`

// Start returns a Gitea that stops when the test ends.
func Start(t testing.TB) *Server {
	t.Helper()
	port := porttest.Port(t)
	home := newHome(t, fmt.Sprintf(settings, port))
	run(t, home, "migrate")
	run(t, home, "admin", "user", "create", "--username", "acme", "--email", "acme@example.org",
		"--password", rand.Text(), "--must-change-password=false")
	words := strings.Fields(run(t, home, "admin", "user", "generate-access-token", "--username", "acme", "--scopes", "all", "--raw"))
	s := &Server{API: fmt.Sprintf("http://127.0.0.1:%d/api/v1", port), Token: words[len(words)-1]}
	s.serve(t, command(t, home, "web"))
	s.call(t, http.MethodPost, "/user/repos", `{"name":"shop","private":true}`)
	return s
}

// OpenIssue files an issue in [Repo], and returns its number.
func (s *Server) OpenIssue(t testing.TB, title, body string) int {
	t.Helper()
	request, err := json.Marshal(map[string]string{"title": title, "body": body})
	var issue struct{ Number int }
	if err == nil {
		err = json.Unmarshal(s.call(t, http.MethodPost, Repo+"/issues", string(request)), &issue)
	}
	if err != nil {
		t.Fatal(err)
	}
	return issue.Number
}

// Comments returns the text of each comment on an issue, oldest first.
func (s *Server) Comments(t testing.TB, number int) []string {
	t.Helper()
	var comments []struct{ Body string }
	if err := json.Unmarshal(s.call(t, http.MethodGet, fmt.Sprintf("%s/issues/%d/comments", Repo, number), ""), &comments); err != nil {
		t.Fatal(err)
	}
	var texts []string
	for _, comment := range comments {
		texts = append(texts, comment.Body)
	}
	return texts
}

func (s *Server) call(t testing.TB, method, path, body string) []byte {
	t.Helper()
	answer, err := s.try(t, method, path, body)
	if err != nil {
		t.Fatalf("gitea: %s %s: %v", method, path, err)
	}
	return answer
}

func (s *Server) try(t testing.TB, method, path, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(t.Context(), method, s.API+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "token "+s.Token)
	request.Header.Set("Content-Type", "application/json")
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s: %s", response.Status, answer)
	}
	return answer, err
}

// serve starts the server, and returns once it answers.
func (s *Server) serve(t testing.TB, web *exec.Cmd) {
	t.Helper()
	var output bytes.Buffer
	web.Stdout, web.Stderr = &output, &output
	if err := web.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan struct{})
	go func() {
		_ = web.Wait() // it ends by being killed
		close(ended)
	}()
	t.Cleanup(func() { <-ended })
	deadline := time.After(startTime)
	for {
		_, err := s.try(t, http.MethodGet, "/user", "")
		if err == nil {
			return
		}
		select {
		case <-ended:
			t.Fatalf("gitea stopped:\n%s", &output)
		case <-deadline:
			t.Fatalf("gitea did not answer within %v: %v", startTime, err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// newHome does without t.TempDir, whose parent is closed to other users.
func newHome(t testing.TB, config string) string {
	t.Helper()
	home, err := os.MkdirTemp("", "gitea")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	file := filepath.Join(home, "app.ini")
	if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	if os.Geteuid() == 0 {
		if err := errors.Join(os.Chown(home, nobody, nobody), os.Chown(file, nobody, nobody)); err != nil {
			t.Fatal(err)
		}
	}
	return home
}

func command(t testing.TB, home string, args ...string) *exec.Cmd {
	gitea := exec.CommandContext(t.Context(), "gitea", append([]string{"--work-path", home, "--config", filepath.Join(home, "app.ini")}, args...)...)
	gitea.Dir, gitea.Env, gitea.WaitDelay = home, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}, 10*time.Second
	if os.Geteuid() == 0 {
		gitea.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return gitea
}

func run(t testing.TB, home string, args ...string) string {
	t.Helper()
	output, err := command(t, home, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("gitea %s: %v; gitea and git must be on PATH, where any user can run them\n%s", args[0], err, output)
	}
	return string(output)
}
