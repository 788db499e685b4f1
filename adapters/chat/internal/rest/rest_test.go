package rest

import "testing"

func TestBaseAddsWhatThePinLacks(t *testing.T) {
	for pin, want := range map[string]string{
		"https://discord.com":          "/api/v10",
		"https://discord.com/api/":     "/v10",
		"https://discord.com/api/v10":  "",
		"https://proxy.example/behind": "/api/v10",
	} {
		if got := Base(pin, "/api/v10"); got != want {
			t.Errorf("%s: got %q, want %q", pin, got, want)
		}
	}
}
