// Package redate moves a stopped agent's episode log in time, for tests, which must not
// set the machine's clock.
//
// The result is a log that verifies. It is meant for a log that no record points into,
// so use it before any distillation.
package redate

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/fleettest"
)

var link = regexp.MustCompile(`"prev":"[0-9a-f]*"`)

// Log passes each record through edit, chains them again and files them under day. It
// removes the checkpoint and the supervisor's heads, which name the old hashes.
func Log(t testing.TB, f *fleettest.Fleet, agent, day string, edit func(line string) string) {
	t.Helper()
	dir := "data/agents/" + agent
	files, err := filepath.Glob(f.Path(dir + "/episodes/*.jsonl"))
	fleettest.Must(t, err)
	var log strings.Builder
	prev := ""
	for _, file := range files {
		content, err := os.ReadFile(file)
		fleettest.Must(t, err)
		for line := range strings.Lines(string(content)) {
			line = edit(strings.TrimSuffix(line, "\n"))
			line = strings.Replace(line, link.FindString(line), `"prev":"`+prev+`"`, 1)
			prev = fmt.Sprintf("%x", sha256.Sum256([]byte(line)))
			log.WriteString(line + "\n")
		}
		// The first file is reused, so that the log keeps its owner.
		if file != files[0] {
			fleettest.Must(t, os.Remove(file))
		}
	}
	fleettest.Must(t, os.WriteFile(files[0], []byte(log.String()), 0o600))
	fleettest.Must(t, os.Rename(files[0], f.Path(dir+"/episodes/"+day+".jsonl")))
	fleettest.Must(t, os.RemoveAll(f.Path(dir+"/checkpoint.json")))
	fleettest.Must(t, os.RemoveAll(f.Path("data/heads")))
}
