package fleet

import (
	"os"
	"strings"
	"testing"

	"github.com/nats-io/nkeys"
)

const twoHosts = `version = 1
[cluster]
servers = ["tls://nats.example.org:4222"]
secret = "CLUSTER_KEY"
[hosts.home]
key = "HOME_KEY"
[hosts.cloud]
key = "CLOUD_KEY"
[models.big]
api = "openai"
url = "https://models.example.org/v1"
name = "big"
secret = "MODEL_KEY"
ca = "only-in-the-cloud.pem"
[agents.desk]
host = "home"
run = "agent-chat"
pin = "terminal"
[agents.console]
host = "cloud"
run = "agent-chat"
pin = "terminal"
[agents.library]
host = "cloud"
run = "agent-workspace"
pin = "only-in-the-cloud"
writable = ["inbox"]
model = "big"
`

func newKey(t *testing.T) (public, private string) {
	t.Helper()
	pair, err := nkeys.CreateUser()
	if err != nil {
		t.Fatal(err)
	}
	seed, _ := pair.Seed()
	public, _ = pair.PublicKey()
	return public, string(seed)
}

// atHome writes twoHosts with some text replaced, and makes this machine the host home.
func atHome(t *testing.T, replacements ...string) {
	t.Helper()
	enter(t)
	home, private := newKey(t)
	cloud, _ := newKey(t)
	t.Setenv(HostVariable, "home")
	t.Setenv("CLUSTER_KEY", private)
	text := strings.NewReplacer(replacements...).Replace(twoHosts)
	write(t, "fleet.toml", strings.NewReplacer("HOME_KEY", home, "CLOUD_KEY", cloud, "PRIVATE", private).Replace(text))
}

func wantFault(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), os.Getenv("CLUSTER_KEY")) {
		t.Fatalf("got %v, want %q and no private key", err, want)
	}
}

func loadHosts(t *testing.T) *Fleet {
	t.Helper()
	f, err := Load("fleet.toml")
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestAHostNeedsOnlyItsOwnFilesAndSecrets(t *testing.T) {
	atHome(t)
	f := loadHosts(t)
	if err := f.CheckSecrets(); err != nil || len(f.Agents) != 3 || strings.Join(f.Local().Names(), " ") != "desk" {
		t.Fatalf("%v; the local agents are %v", err, f.Local().Names())
	}
	t.Setenv(HostVariable, "cloud")
	_, err := Load("fleet.toml")
	wantFault(t, err, "there is no folder")
	wantFault(t, err, "TRUSTED_LLM_HOSTS")
}

func TestFaultsOfHosts(t *testing.T) {
	for _, c := range []struct{ old, replacement, want string }{
		{`host = "home"`, ``, "agents.desk.host: is required"},
		{`host = "home"`, `host = "hoem"`, `did you mean "home"?`},
		{`host = "home"`, "host = 'home'\nroel = 'x'", `did you mean "role"?`},
		{"tls://", "nats://", "TLS is required"},
		{"tls://", "tls://user:password@", "no password"},
		{":4222", "", "HOST:PORT"},
		{"CLOUD_KEY", "HOME_KEY", "each could act as the other"},
		{"CLOUD_KEY", "PRIVATE", "hosts.cloud.key"},
		{"CLOUD_KEY", "U123", "must be the host's public key"},
		{"MODEL_KEY", "CLUSTER_KEY", "no agent may hold a host's key"},
		{`secret = "CLUSTER_KEY"`, "", "cluster.secret: is required"},
		{`["inbox"]`, `["../out"]`, "not inside the pinned folder"},
		{`host = "home"`, `host = "cloud"`, "has the terminal already"},
	} {
		t.Run(c.want, func(t *testing.T) {
			atHome(t, c.old, c.replacement)
			_, err := Load("fleet.toml")
			wantFault(t, err, c.want)
		})
	}
}

func TestWhichHostThisMachineIs(t *testing.T) {
	atHome(t)
	t.Setenv(HostVariable, "")
	wantFault(t, loadHosts(t).CheckHost(), "pass --host")

	t.Setenv("CREDENTIALS_DIRECTORY", "credentials")
	write(t, "credentials/"+credentialPrefix+HostVariable, "home\n")
	write(t, "data/lock", "")
	if err := loadHosts(t).RecordHost(); err != nil {
		t.Fatal(err)
	}
	t.Setenv("CREDENTIALS_DIRECTORY", "")
	if host := loadHosts(t).Host; host != "home" {
		t.Fatalf("the data directory's host is %q", host)
	}
	t.Setenv(HostVariable, "cloud")
	wantFault(t, CheckHostOf("data"), "this machine is the host home")
	write(t, "data/host", `{"v":2,"host":"cloud"}`)
	wantFault(t, CheckHostOf("data"), "newer release")
}

func TestAFleetWithoutHostsIgnoresTheHost(t *testing.T) {
	atHome(t)
	write(t, "fleet.toml", desk)
	if f := loadHosts(t); f.CheckHost() != nil || f.Host != "" || len(f.Local().Agents) != 1 {
		t.Fatalf("got %+v", f)
	}
}
