package fleettest

import (
	"strings"
	"testing"
	"time"
)

// Patience is how long anything is waited for. It is no measure of speed.
const Patience = 2 * time.Minute

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal ends the test unless got is want.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %#v, want %#v", what, got, want)
	}
}

// Contains ends the test unless text has every part.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

// Lacks ends the test if text has any part.
func Lacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if at := strings.Index(text, part); at >= 0 {
			t.Fatalf("%q is in:\n%s", part, text[max(0, at-500):min(len(text), at+500)])
		}
	}
}

// Eventually waits until done reports true.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	delay := 5 * time.Millisecond
	for deadline := time.Now().Add(Patience); !done(); delay = min(2*delay, 250*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(delay)
	}
}
