package audit

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/internal/supervisor/confine"
	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
)

// binaries holds stripped builds of the real agents and of testdata/careless.
var binaries string

func TestMain(m *testing.M) {
	var err error
	if binaries, err = os.MkdirTemp("", "audit"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binaries)
	build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", binaries,
		"./testdata/careless", module+"cmd/agent-workspace", module+"cmd/agent-http", module+"cmd/agent-chat")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		panic(string(output))
	}
	m.Run()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readBinary(t *testing.T, name string) []byte {
	t.Helper()
	code, err := os.ReadFile(filepath.Join(binaries, name))
	must(t, err)
	return code
}

// runs gives the lines that name a binary.
func runs(t *testing.T, name string) string {
	return fmt.Sprintf("run = %q\nsha256 = \"%x\"\n", filepath.Join(binaries, name), sha256.Sum256(readBinary(t, name)))
}

func library(t *testing.T) string {
	return "[agents.library]\n" + runs(t, "agent-workspace") + "pin = \"notes\"\n"
}

func tracker(t *testing.T, name, settings string) string {
	return fmt.Sprintf("[agents.%s]\n%s%s\n[agents.%[1]s.adapter]\nauth = \"Authorization: token {secret}\"\n"+
		"[agents.%[1]s.adapter.poll]\ncall = \"GET /issues\"\nevery = \"1m\"\nid = \"number\"\n", name, runs(t, "agent-http"), settings)
}

func writeFleet(t *testing.T, text string) string {
	t.Helper()
	dir := t.TempDir()
	must(t, errors.Join(os.Mkdir(dir+"/notes", 0o755), os.WriteFile(dir+"/fleet.toml", []byte("version = 1\n"+text), 0o644)))
	return dir + "/fleet.toml"
}

func auditOf(t *testing.T, text string) Report {
	t.Helper()
	report, err := File(t.Context(), writeFleet(t, text), Running{})
	must(t, err)
	return report
}

// expect checks the findings' ids, whatever this machine lacks, and the eight verdicts by their first letters.
func expect(t *testing.T, report Report, verdicts string, ids ...string) {
	t.Helper()
	var got string
	var found []string
	for _, answer := range report.Answers {
		got += string(answer.Verdict[0])
		for _, finding := range answer.Findings {
			if finding.Fix == "" {
				t.Errorf("%s has no fix", finding.ID)
			}
			if finding.ID != confinementGap.id || slices.Contains(ids, finding.ID) {
				found = append(found, finding.ID)
			}
		}
	}
	slices.Sort(found)
	slices.Sort(ids)
	if got != verdicts || !slices.Equal(slices.Compact(found), ids) || report.Passed() != (verdicts == "yyyyyyyy") {
		t.Errorf("got %s %v, want %s %v, in %+v", got, found, verdicts, ids, report.Answers)
	}
}

const keyword = "[models.main]\napi = \"keyword\"\n"

func TestRealAgentsPassWhenStripped(t *testing.T) {
	report := auditOf(t, keyword+library(t)+`model = "main"
writable = ["inbox"]
unattended = ["append"]
reads = ["desk.notes"]
[agents.desk]
`+runs(t, "agent-chat")+`pin = "https://api.telegram.org"
secret = "CHAT_TOKEN"
model = "main"
adapter = { users = ["42"], rooms = ["7"] }
topics.notes.about = "A note"
`+tracker(t, "tracker", "pin = \"https://git.test\"\nsecret = \"FORGE_TOKEN\""))
	expect(t, report, "yyyyyyyy")
	for _, answer := range report.Answers {
		if answer.Evidence[0].Basis != Measured || answer.Evidence[len(answer.Evidence)-1].Basis != Tested {
			t.Errorf("question %d has the evidence %v", answer.Number, answer.Evidence)
		}
	}
	for _, want := range []Standing{
		{"library", "read", "search"}, {"library", "unattended", "append"}, {"library", "topic", "desk.notes"},
		{"desk", "user", "42"}, {"desk", "room", "7"},
	} {
		if !slices.Contains(report.Standing, want) {
			t.Errorf("%v is missing from %v", want, report.Standing)
		}
	}
	if slices.ContainsFunc(report.Standing, func(s Standing) bool { return s.Name == "write" }) {
		t.Errorf("write needs approval, but is in %v", report.Standing)
	}
}

func TestCarelessBinaryFails(t *testing.T) {
	report := auditOf(t, "[agents.a]\n"+runs(t, "careless")+`pin = "notes"`)
	expect(t, report, "nnynyyyn", "starts-process", "opens-url", "listens", "many-adapters")
}

func TestUnreadableBinaryIsUnknown(t *testing.T) {
	must(t, os.WriteFile(filepath.Join(binaries, "script"), []byte("#!/bin/sh\n"), 0o644))
	report := auditOf(t, "[agents.a]\n"+runs(t, "script")+`pin = "notes"`)
	expect(t, report, "uuuuuuuu", "unreadable-binary", "refused-fleet")
}

func TestMalformedFleetFileIsAnError(t *testing.T) {
	_, err := File(t.Context(), writeFleet(t, "agnets = 1"), Running{})
	if _, ok := errors.AsType[*fleet.Error](err); !ok {
		t.Errorf("got %v", err)
	}
}

func TestConfigurationFindings(t *testing.T) {
	const value = "correct-horse-battery"
	t.Setenv("TOKEN", value)
	const pinned = "pin = \"https://git.test\"\nsecret = \"TOKEN\"\n"
	reader := keyword + library(t) + "model = \"main\"\nwritable = [\"inbox\"]\nunattended = [\"append\"]\nreads = [\"a.news\"]\n"
	for name, c := range map[string]struct {
		fleet, verdicts string
		ids             []string
	}{
		"no TLS":        {tracker(t, "a", strings.Replace(pinned, "https", "http", 1)), "yyyyyyyy", []string{"plaintext-secret"}},
		"one secret":    {tracker(t, "a", pinned) + tracker(t, "b", pinned), "yyyyyyyy", []string{"shared-secret"}},
		"its value":     {tracker(t, "a", strings.Replace(pinned, ".test", ".test/"+value, 1)), "yyyyyyny", []string{"secret-in-file"}},
		"a key's shape": {"# was ghp_" + strings.Repeat("a1", 18) + "\n" + library(t), "yyyyyyny", []string{"secret-in-file"}},
		"a lost list":   {"forbidden = \"absent.txt\"\n" + library(t), "yyyyyyyy", []string{"default-in-use"}},
		"outside text":  {reader + tracker(t, "a", pinned), "yyyyyyyy", []string{"risky-flow"}},
		"a leak":        {reader + tracker(t, "a", pinned+`level = "private"`), "ynyyyyyy", []string{"forbidden-flow", "risky-flow"}},
	} {
		t.Run(name, func(t *testing.T) {
			report := auditOf(t, c.fleet)
			expect(t, report, c.verdicts, c.ids...)
			if strings.Contains(fmt.Sprint(report), value) {
				t.Error("the report holds the secret")
			}
		})
	}
}

func TestAHostsKeyIsMaskedAndTheClusterIsNotDefended(t *testing.T) {
	t.Setenv("CLUSTER_KEY", "correct-horse-battery")
	a := newAuditor(&fleet.Fleet{Host: "near", Cluster: &fleet.Cluster{Secret: "CLUSTER_KEY", Keys: map[string]string{"near": "a", "far": "b"}}})
	if got := a.sprintf("correct-horse-battery"); got != "[masked]" {
		t.Errorf("the key is shown as %q", got)
	}
	a.hosts()
	if got := strings.Join(a.report.NotDefended, " "); !strings.Contains(got, "also on far.") || !strings.Contains(got, "NATS cluster") {
		t.Errorf("got %q", got)
	}
}

// No real build or kernel here trips these, so each is given a broken part.
func TestBrokenPartsAreFound(t *testing.T) {
	for id, c := range map[string]struct {
		verdicts string
		run      func(*auditor)
	}{
		"case-sensitive":  {"yyyynyyy", func(a *auditor) { a.letterCase(func(s string) (string, bool) { return "", s == builtIn }, nil) }},
		"no-default":      {"yyyyynyy", func(a *auditor) { a.fallback(func(string) (string, bool) { return "", false }) }},
		"loads-code":      {"nyyyyyyn", func(a *auditor) { a.capabilities("a", "a", Linked{"github.com/dop251/goja.New"}) }},
		"foreign-runtime": {"yuuuuuuy", func(a *auditor) { a.runtime("a", "a", Linked{"main.main"}) }},
		"no-adapter":      {"yuyyyyyy", func(a *auditor) { a.adapters("a", "a", Linked{"main.main"}) }},
		"stale-settings":  {"uuyuyyuu", func(a *auditor) { a.inForce(Running{FileSHA256: "another"}) }},
		"no-agent-here": {"uuuuuuuu", func(a *auditor) {
			a.fleet.Cluster = &fleet.Cluster{Keys: map[string]string{"far": "key"}}
			a.hosts()
		}},
		"confinement-gap":    {"yyyyyyyy", func(a *auditor) { a.gaps = []confine.Gap{confine.NoLandlock}; a.kernel(Running{}) }},
		"unreadable-process": {"uuyuyyuu", func(a *auditor) { a.kernel(Running{Err: os.ErrPermission}) }},
	} {
		t.Run(id, func(t *testing.T) {
			a := newAuditor(&fleet.Fleet{})
			c.run(a)
			expect(t, a.report, c.verdicts, id)
		})
	}
}

func TestDamagedBinaryIsReadOrRefused(t *testing.T) {
	code := readBinary(t, "agent-workspace")
	header := make([]byte, 72)
	_, err := tableSection(bytes.NewReader(code)).Read(header)
	must(t, err)
	table := bytes.Index(code, header)
	rapid.Check(t, func(t *rapid.T) {
		at := rapid.OneOf(rapid.IntRange(0, 2000), rapid.IntRange(table, table+len(header))).Draw(t, "at")
		defer func(was byte) { code[at] = was }(code[at])
		code[at] = rapid.Byte().Draw(t, "byte")
		if linked, err := ReadLinked(bytes.NewReader(code)); err == nil && !linked.Has("main.main") {
			t.Fatal("a table with no main function was accepted")
		}
	})
}
