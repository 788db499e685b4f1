//go:build real

package tests

import "testing"

func TestRealTenThousandHijackedTurns(t *testing.T) { testHijack(t, 10_000) }
