package strict

import (
	"errors"
	"fmt"
	"net/netip"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bulkhead/bulkhead/adapters"
)

type shared struct {
	Limit uint8 `toml:"limit"`
}

type sample struct {
	shared
	Name    string            `toml:"name"`
	Rate    float64           `toml:"rate"`
	Address netip.Addr        `toml:"address"`
	Tags    []string          `toml:"tags"`
	Free    map[string]any    `toml:"free"`
	Parts   map[string]shared `toml:"parts"`
	Items   []shared          `toml:"items"`
}

func TestEveryFaultIsReportedAndTheRestDecoded(t *testing.T) {
	var got sample
	err := Decode([]byte(`
namz = "x"
Rate = 1
rate = 2
limit = 256
address = 7
tags = ["a", 1]
free = { any = { thing = 1 } }
parts.a = { limit = 3, zzzzzz = true }
[items]
`), &got)
	want := `Rate: unknown key; did you mean "rate"?
address: must be text in quotes
items: must be a list of tables; write its heading in double brackets, [[like.this]]
limit: must be a whole number from 0 up, without quotes
namz: unknown key; did you mean "name"?
parts.a.zzzzzz: unknown key; choose from limit
tags.1: must be text in quotes`
	if diff := cmp.Diff(want, fmt.Sprint(err)); diff != "" {
		t.Error(diff)
	}
	if got.Rate != 2 || got.Parts["a"].Limit != 3 || got.Free["any"] == nil {
		t.Errorf("the keys that fit gave %+v", got)
	}
}

func TestSettingErrorsFindsEveryBranch(t *testing.T) {
	err := fmt.Errorf("wrapped: %w", errors.Join(
		Decode([]byte("limt = 1"), &shared{}),
		fmt.Errorf("again: %w", &adapters.SettingError{Key: []string{"pin"}, Problem: "bad pin"}),
		errors.New("no key"),
	))
	want := []adapters.SettingError{
		{Key: []string{"adapter", "limt"}, Problem: `unknown key; did you mean "limit"?`},
		{Key: []string{"pin"}, Problem: "bad pin"},
		{Key: []string{"adapter"}, Problem: "no key"},
	}
	if diff := cmp.Diff(want, SettingErrors(err)); diff != "" {
		t.Error(diff)
	}
}
