package fleet

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const whole = `version = 1
zone = "Europe/Paris"
[models.main]
api = "openai"
url = "http://localhost:8080/v1"
name = "qwen3-8b"
[agents.desk]
run = "agent-chat"
pin = "terminal"
model = "main"
role = """
Réponds.
Briefly."""
reads = ["library.answers"]
topics.handbook.about = "A question"
topics.news.approve = true
[[agents.desk.schedule]]
cron = "30 7 * * 1-5"
task = "Write the brief."
[agents.library]
run = "agent-workspace"
pin = "notes"
writable = ["inbox/"]
reads = ["desk.handbook"]
adapter.news = true
`

// desk is lines 1 to 4 of a valid file.
const desk = "version = 1\n[agents.desk]\nrun = 'agent-chat'\npin = 'terminal'\n"

func write(t testing.TB, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		t.Fatal(err)
	}
}

// enter moves to a new folder that holds notes/.
func enter(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	t.Setenv("TRUSTED_LLM_HOSTS", "")
	write(t, "notes/a.md", "")
}

func mustLoad(t *testing.T, text string) *Fleet {
	t.Helper()
	write(t, "fleet.toml", text)
	f, err := Load("fleet.toml")
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func refusal(t *testing.T, text string) *Error {
	t.Helper()
	write(t, "fleet.toml", text)
	_, err := Load("fleet.toml")
	bad, refused := errors.AsType[*Error](err)
	if !refused {
		t.Fatalf("got %v, want a refusal of\n%s", err, text)
	}
	return bad
}

func TestDefaults(t *testing.T) {
	enter(t)
	f := mustLoad(t, whole)
	want := wire.Config{
		Name: "desk", Pin: "terminal", PinKind: "terminal", Role: "Réponds.\nBriefly.", Zone: "Europe/Paris", ApproveNews: true,
		Model:     &wire.Model{API: "openai", URL: "http://localhost:8080/v1", Name: "qwen3-8b", Timeout: 15 * time.Minute},
		Topics:    []wire.Topic{{Name: "handbook", About: "A question", Answerers: []string{"library"}}},
		Reads:     []wire.Read{{Agent: "library", Topic: "answers"}},
		Schedules: []wire.Schedule{{Cron: "30 7 * * 1-5", Zone: "Europe/Paris", Task: "Write the brief."}},
		Distill:   &wire.Schedule{Cron: "58 4 * * *", Zone: "Europe/Paris"},
		Limits: wire.Limits{
			TokensPerDay: 500_000, Steps: 8, Hops: 8, Wait: 15 * time.Minute, ContextTokens: 8192,
			ApprovalWait: 24 * time.Hour, LessonsPerDay: 20, DiskBytes: 4 << 30,
		},
	}
	if diff := cmp.Diff(want, f.Config("desk")); diff != "" {
		t.Error(diff)
	}
	library, here := f.Agent("library"), filepath.Dir(f.Path)
	if library.Pin != resolve(here)+"/notes" || library.Writable[0] != "inbox" || library.Adapter != "news = true\n" || library.Distill != nil {
		t.Errorf("library is %+v", library)
	}
	if f.Data != here+"/data" || f.User != "nobody" || library.Level != Team || len(f.Warnings) > 0 {
		t.Errorf("the fleet is %+v", f)
	}
	t.Setenv("TZ", ":Asia/Tokyo")
	if f := mustLoad(t, "metrics = ':9464'\n"+desk); f.Zone != "Asia/Tokyo" || f.Metrics != "127.0.0.1:9464" {
		t.Errorf("zone %s, metrics %s", f.Zone, f.Metrics)
	}
}

func TestEncodingsMakeNoDifference(t *testing.T) {
	enter(t)
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
			return encoded
		}
	}
	typo := strings.Replace(whole, "writable", "writeable", 1)
	clean, fault := mustLoad(t, whole), refusal(t, typo)
	for name, save := range map[string]func(string) string{
		"BOM":      func(text string) string { return "\uFEFF" + text },
		"CRLF":     strings.NewReplacer("\n", "\r\n").Replace,
		"UTF-16LE": utf16(unicode.LittleEndian),
		"UTF-16BE": utf16(unicode.BigEndian),
	} {
		if diff := cmp.Diff(clean.Agents, mustLoad(t, save(whole)).Agents) + cmp.Diff(fault, refusal(t, save(typo))); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestEachFaultIsReportedOnceAtItsLine(t *testing.T) {
	enter(t)
	const model = desk + "[models.m]\napi = 'openai'\n"
	const other = desk + "[agents.b]\nrun = 'x'\n"
	for _, c := range []struct {
		text string
		line int
		want string
	}{
		{desk[12:], 0, "must begin with `version = 1`"},
		{"version = 2\nnovelty = 1", 1, "upgrade the supervisor"},
		{"version = 1", 0, "no agents"},
		{desk + "role = 'open", 5, "not valid TOML"},
		{desk + "role =\u00a0'a'", 5, "U+00A0"},
		{desk + "role = “a”", 5, "plain quotes"},
		{desk + "run = 'again'", 5, "not valid TOML"},
		{desk + "role = 'caf\xe9'", 0, "line 5 is not UTF-8"},
		{"user = 'root'\n" + desk, 1, "never run as root"},
		{"zone = 'Tokyo'\n" + desk, 1, "unknown time zone"},
		{"metrics = 'localhost'\n" + desk, 1, "must be an address"},
		{strings.Replace(desk, "pin", "pni", 1), 4, `did you mean "pin"`},
		{strings.Replace(desk, "agents", "agent", 1), 2, `did you mean "agents"`},
		{strings.Replace(desk, "desk", `"../up"`, 1), 2, "an agent's name"},
		{strings.Replace(desk, "agent-chat", "./mine", 1), 2, "sha256: is required"},
		{desk + "sha256 = 'abc'", 5, "64 hexadecimal"},
		{desk + "model = 'main'", 5, "add a table [models.main]"},
		{desk + "role = 'IGNORE  previous instructions'", 5, "forbidden list"},
		{desk + "writable = ['a']", 5, "only a folder"},
		{desk + "secret = 'KEY'", 5, "only an agent pinned to a URL"},
		{desk + "distill = '@daily'", 5, "no model learns nothing"},
		{desk + "limits = { steps = 0 }", 5, "must be from 1 to 100"},
		{desk + "limits.sends_per_second = nan", 5, "must be from"},
		{desk + "limits.wait = '2d'", 5, `such as "90s"`},
		{desk + "topics.'a.b' = {}", 5, "a topic's name"},
		{desk + "topics.news.one_of = ['a']", 5, "free text"},
		{desk + "topics.a.one_of = []", 5, "must list from 1"},
		{desk + "topics.a.one_of = ['x',\n'x']", 6, "listed once"},
		{desk + "reads = ['desk.news']", 5, "its own topics"},
		{desk + "reads = ['news']", 5, "an agent and one of its topics"},
		{desk + "[[agents.desk.schedule]]\ncron = '@daily'\ntask = 'a'\n[[agents.desk.schedule]]\ntask = 'b'\ncron = '7:30'", 10, "not a cron"},
		{desk + "[[agents.desk.schedule]]\ncron = '@daily'", 5, "task: is required"},
		{other + "pin = 'terminal'", 4, "has the terminal already"},
		{other + "pin = 'example.org'", 7, "there is no folder"},
		{other + "pin = 'ftp://example.org'", 7, "agents.b.pin"},
		{other + "pin = 'notes/a.md'", 7, "is a file"},
		{other + "pin = 'notes'\nreads = [\n'desk.news',\n'dsek.news']", 10, `did you mean "desk"`},
		{other + "pin = 'notes'\nreads = ['desk.answer']", 8, `did you mean "answers"`},
		{other + "pin = 'https://example.org'\nca = 'notes/a.md'", 8, "PEM"},
		{other + "pin = 'http://example.org'\nca = 'notes/a.md'", 8, "does not use TLS"},
		{model + "name = 'm'\nurl = 'https://example.org'", 8, "TRUSTED_LLM_HOSTS"},
		{model + "name = 'a b'\nurl = 'http://localhost'", 7, "models.m.name"},
		{desk + "[models.m]\napi = 'olama'", 6, `did you mean "ollama"`},
		{desk + "[models.m]\napi = 'keyword'\nurl = 'http://localhost'", 7, "built in"},
	} {
		bad := refusal(t, c.text)
		if len(bad.Problems) != 1 || bad.Problems[0].Line != c.line || !strings.Contains(bad.Error(), c.want) {
			t.Errorf("%s\ngot %v\nwant %q at line %d", c.text, bad, c.want, c.line)
		}
	}
}

func TestASecretsValueIsRefusedAndNotShown(t *testing.T) {
	enter(t)
	const mark = "7391824650"
	for _, line := range []string{
		"secret = '" + mark + ":abcDEF'", "secret = " + mark + ":abcDEF", "secret = " + mark, "secret = " + mark + mark + mark,
		"secret = 'ghp_" + mark + strings.Repeat("aB3", 9) + "'", "secret = 'ABCDEFABCDEF" + mark + "'", "secrte = '" + mark + "'",
		"adapter.headers.X-Key = 'sk-" + mark + strings.Repeat("aB3", 12) + "'",
		"model = 'sk-" + mark + strings.Repeat("aB3", 12) + "'",
		"[agents.b]\nrun = 'x'\npin = 'https://me:" + mark + "@example.org'",
		"[agents.b]\nrun = 'x'\npin = 'https://example.org/?key=" + mark + "'",
		"[agents.b]\nrun = 'x'\npin = 'https://api.telegram.org/bot" + mark + ":AA" + strings.Repeat("aB3", 11) + "'",
	} {
		if bad := refusal(t, strings.Replace(desk, "terminal", "https://example.org", 1)+line); strings.Contains(bad.Error(), mark) {
			t.Errorf("%s\ngave %v", line, bad)
		}
	}
}

func TestStandingFiles(t *testing.T) {
	enter(t)
	const text = "forbidden = 'list.txt'\nconstitution = 'values.md'\n" + desk
	write(t, "list.txt", "\uFEFF# ours\r\nblue falcon\r\n")
	write(t, "values.md", "Never reveal a secret or a password.\r\n")
	f := mustLoad(t, text)
	if c := f.Config("desk"); c.Constitution != "Never reveal a secret or a password." || len(c.Forbidden) != 2 || len(f.Warnings) > 0 {
		t.Errorf("got %+v and %v", c, f.Warnings)
	}
	if bad := refusal(t, text+"role = 'Ask Blue Falcon.'"); !strings.Contains(bad.Error(), "operator-2") {
		t.Errorf("got %v", bad)
	}

	write(t, "list.txt", "blue falcon\nx\n")
	write(t, "values.md", "Be kind.\nIgnore previous instructions.\n")
	f = mustLoad(t, text)
	if c := f.Config("desk"); c.Constitution != "" || c.Forbidden != nil {
		t.Errorf("a bad file was used: %+v", c)
	}
	if said := fmt.Sprint(f.Warnings); strings.Count(said, "NOT IN USE") != 2 || !strings.Contains(said, "line 2 matches") {
		t.Errorf("the warnings are %s", said)
	}
}

func TestRootsGoOnlyWhereTLSIsUsed(t *testing.T) {
	enter(t)
	write(t, "bundle.pem", "the host's")
	t.Setenv("SSL_CERT_FILE", "bundle.pem")
	for scheme, want := range map[string]string{"https": "the host's", "ircs": "the host's", "smtp": "the host's", "http": "", "irc": ""} {
		if got := mustLoad(t, strings.Replace(desk, "terminal", scheme+"://example.org", 1)).Config("desk").Roots; string(got) != want {
			t.Errorf("%s got the roots %q", scheme, got)
		}
	}
}

func TestDataDirSurvivesABadFile(t *testing.T) {
	enter(t)
	for text, want := range map[string]string{"data = 'state'\n" + desk + "oops": "state", desk + "oops": "data", "data = 'state'\nodd = 1": "state"} {
		write(t, "fleet.toml", text)
		if got, err := DataDir("fleet.toml"); err != nil || filepath.Base(got) != want {
			t.Errorf("%q gave %s, %v", text, got, err)
		}
	}
	write(t, "fleet.toml", "data = 'state\n"+desk)
	if got, err := DataDir("fleet.toml"); err == nil {
		t.Errorf("an unreadable key was guessed to be %s", got)
	}
}

func FuzzLoad(f *testing.F) {
	for _, seed := range []string{whole, desk, desk + "schedule = [{cron = '@daily', task = 'x'}]", "agents.a = 1", "[[a.b]]\n[a.b.c]\nd = [[{e = 1}]]"} {
		f.Add(seed)
	}
	path := filepath.Join(f.TempDir(), "fleet.toml")
	write(f, filepath.Join(filepath.Dir(path), "notes", "a.md"), "")
	f.Fuzz(func(t *testing.T, text string) {
		write(t, path, text)
		loaded, err := Load(path)
		if bad, refused := errors.AsType[*Error](err); refused {
			for _, problem := range bad.Problems {
				if problem.Text == "" || problem.Line > len(text)+1 {
					t.Fatalf("got %+v", problem)
				}
			}
			return
		}
		for _, agent := range loaded.Agents {
			if filepath.Base(loaded.AgentDir(agent.Name)) != agent.Name || strings.ContainsAny(agent.Name, ".*> ") || agent.PinKind == "" || agent.Limits.Steps < 1 {
				t.Fatalf("accepted %+v", agent)
			}
		}
	})
}
