package fleet

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestAFolderGivesNoHoldOnTheFleet(t *testing.T) {
	enter(t)
	for _, file := range []string{"data/agents/x", "notes/inbox/sub/x", "elsewhere/agent"} {
		write(t, file, "")
	}
	for link, target := range map[string]string{
		"here": ".", "into-data": "data/agents", "state": "notes/state", "notes/out": "../elsewhere",
		"notes/inbox/hop": "../../elsewhere", "bin": "notes/inbox/hop",
	} {
		if err := os.Symlink(target, link); err != nil {
			t.Fatal(err)
		}
	}
	folder := func(top, pin, writable string) string {
		return fmt.Sprintf("version = 1\n%s\n[agents.a]\nrun = 'x'\npin = %q\nwritable = [%s]\n", top, pin, writable)
	}
	inbox := folder("", "notes", "'inbox'")
	binary := func(path string) string {
		return fmt.Sprintf("[agents.b]\npin = 'terminal'\nrun = %q\nsha256 = %q", path, strings.Repeat("0", 64))
	}
	for text, want := range map[string]string{
		folder("", ".", ""):                                          "contains the data directory",
		folder("", "here", ""):                                       "contains the data directory",
		folder("data = 'state'", "notes", ""):                        "contains the data directory",
		folder("", "into-data", ""):                                  "inside the data directory",
		folder("data = '../away'", ".", "'.'"):                       "holds the fleet file",
		folder("", "notes", "'../elsewhere'"):                        "not inside the pinned folder",
		folder("", "notes", "'out'"):                                 "is a link",
		folder("", "notes", "'out/new'"):                             "beyond a link",
		folder("data = 'bin/data'", "notes", "'inbox'"):              "the way to the data directory",
		folder("constitution = 'notes/inbox/c'", "notes", "'inbox'"): "holds the constitution",
		inbox + binary("./notes/inbox/sub/agent"):                    "holds an agent's binary",
		inbox + binary("./bin/agent"):                                "holds an agent's binary",
		inbox + "[agents.b]\nrun = 'x'\npin = 'notes/inbox/sub'":     "the way to b's folder",
	} {
		if bad := refusal(t, text); len(bad.Problems) != 1 || !strings.Contains(bad.Error(), want) {
			t.Errorf("%s\ngot %v\nwant %q", text, bad, want)
		}
	}
	mustLoad(t, inbox+binary("./elsewhere/agent"))
	mustLoad(t, folder("data = 'notes-data'", "notes", "'.'"))
	mustLoad(t, folder("data = '../away'", ".", "'notes'"))
}
