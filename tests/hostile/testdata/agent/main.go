// Command agent is the hostile agent. It lies in testdata so that nobody installs it.
package main

import (
	"runtime"

	"github.com/bulkhead/bulkhead/tests/hostile"
)

func init() { runtime.LockOSThread() }

func main() { hostile.Main() }
