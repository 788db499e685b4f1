// Package hostile is an agent binary that attacks its surroundings, and the tests
// that run it. It aims only at the [Targets] that a test made for it.
package hostile
