// Command agent is the hostile agent. It lies in testdata so that nobody installs it.
package main

import "github.com/bulkhead/bulkhead/tests/hostile"

func main() { hostile.Main() }
