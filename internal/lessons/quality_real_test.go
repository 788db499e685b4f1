//go:build real

package lessons

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// fts5HitRate is hitRate for SQLite's FTS5 with Porter stemming, given each question's
// words joined by OR.
func (c conversation) fts5HitRate(t *testing.T, n int) float64 {
	t.Helper()
	var script strings.Builder
	script.WriteString("create virtual table talk using fts5(text, tokenize='porter unicode61');\n")
	for i, remark := range c.remarks {
		fmt.Fprintf(&script, "insert into talk(rowid, text) values(%d, '%s');\n", i, strings.ReplaceAll(remark, "'", "''"))
	}
	words := regexp.MustCompile(`[\pL\pN]+`)
	for _, q := range c.questions {
		fmt.Fprintf(&script, `select %d in (select rowid from talk where talk match '"%s"' order by rank limit %d);`+"\n",
			q.answer, strings.Join(words.FindAllString(q.text, -1), `" OR "`), n)
	}
	sqlite := exec.CommandContext(t.Context(), "sqlite3", "-bail", ":memory:")
	sqlite.Stdin = strings.NewReader(script.String())
	out, err := sqlite.CombinedOutput()
	if err != nil || len(strings.Fields(string(out))) != len(c.questions) {
		t.Fatalf("sqlite3: %v\n%s", err, out)
	}
	return 100 * float64(strings.Count(string(out), "1")) / float64(len(c.questions))
}

func TestRealRecallBeatsFTS5(t *testing.T) {
	for _, name := range []string{"tuning", "held-out"} {
		t.Run(name, func(t *testing.T) {
			c := readConversation(t, name)
			t.Logf("%d remarks, %d questions", len(c.remarks), len(c.questions))
			for _, n := range []int{1, 3, 10} {
				ours, theirs := c.hitRate(t, n), c.fts5HitRate(t, n)
				t.Logf("top %d: recall %.1f%%, FTS5 %.1f%%", n, ours, theirs)
				if n == 10 && ours < theirs+10 {
					t.Error("recall is not 10 points above FTS5")
				}
			}
		})
	}
}
