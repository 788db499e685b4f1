// Package absence holds the tests that show what the programs cannot do: the import
// graph, the banned calls, the functions linked into each agent, and a committed list
// of each program's dependencies. After an intended change to those, run
//
//	go test ./tests/absence -run TestDependencies -update
package absence
