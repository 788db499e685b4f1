package launch

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// MemoryPeriod is how often each process's resident memory and threads are counted.
// No resource limit can do this: RLIMIT_DATA misses pages that were made read-only
// or mapped over a reservation, and RLIMIT_NPROC is shared by all of a user's processes.
const MemoryPeriod = 5 * time.Second

// MaxThreads is how many threads an agent may have.
const MaxThreads = 512

// watched holds the live processes. One timer serves them all, and stops when there are none.
var watched struct {
	sync.Mutex
	processes map[*Process]string // the path of each one's stat file
}

func watchMemory(p *Process) (stop func()) {
	watched.Lock()
	defer watched.Unlock()
	if watched.processes == nil {
		watched.processes = map[*Process]string{}
		time.AfterFunc(MemoryPeriod, sweep)
	}
	watched.processes[p] = fmt.Sprintf("/proc/%d/stat", p.pid)
	return func() {
		watched.Lock()
		defer watched.Unlock()
		delete(watched.processes, p)
	}
}

func sweep() {
	watched.Lock()
	processes := maps.Clone(watched.processes)
	if len(processes) == 0 {
		watched.processes = nil
	} else {
		defer time.AfterFunc(MemoryPeriod, sweep)
	}
	watched.Unlock()
	var buffer [1024]byte
	for p, path := range processes {
		if fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0); err == nil {
			n, _ := syscall.Read(fd, buffer[:])
			_ = syscall.Close(fd)
			p.enforce(buffer[:max(n, 0)])
		}
	}
}

// enforce ends the process if its line in /proc shows it over a limit.
func (p *Process) enforce(stat []byte) {
	const stateField, threadsField, residentField = 0, 17, 21 // counted from after the name
	var fields [residentField + 1][]byte
	n := 0
	for field := range bytes.FieldsSeq(stat[bytes.LastIndexByte(stat, ')')+1:]) {
		if fields[n], n = field, n+1; n == len(fields) {
			break
		}
	}
	threads, _ := strconv.Atoi(string(fields[threadsField]))
	pages, _ := strconv.ParseInt(string(fields[residentField]), 10, 64)
	switch {
	case string(fields[stateField]) == "Z":
		p.end(nil) // a process whose first thread has exited would show no memory
	case threads > MaxThreads:
		p.end(ErrThreads)
	case pages*int64(os.Getpagesize()) > p.memory:
		p.end(ErrMemory)
	}
}
