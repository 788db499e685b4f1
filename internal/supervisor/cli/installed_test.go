package cli

import "testing"

func TestTheAdviceToStartFitsTheFleet(t *testing.T) {
	t.Setenv("BULKHEAD_FLEET", "")
	for file, want := range map[string]string{
		"fleet.toml":                           "supervisor run",
		"my fleet/fleet.toml":                  "supervisor run -f 'my fleet/fleet.toml'",
		"/etc/bulkhead/team.toml":              "systemctl start bulkhead@team",
		"/home/ada/.config/bulkhead/home.toml": "systemctl --user start bulkhead@home",
	} {
		if got := howToStart(file); got != want {
			t.Errorf("%s: got %q, want %q", file, got, want)
		}
	}
}
