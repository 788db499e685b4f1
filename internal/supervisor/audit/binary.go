package audit

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
	"github.com/bulkhead/bulkhead/internal/supervisor/launch"
)

// guards are the runtime's functions on which an answer rests.
var guards = []struct {
	question  question
	functions []string
}{
	{validateAndWrap, []string{"agent.Main", "untrusted.(*Forbidden).Check", "untrusted.Wrap"}},
	{pinnedAdapter, []string{"pinned.New"}},
	{anyCase, []string{"untrusted.(*Forbidden).Check"}},
	{ownSecrets, []string{"pinned.Mask"}},
}

func (a *auditor) binary(agent *fleet.Agent, sealed *launch.Binary) {
	a.hashes[agent.Name] = sealed.SHA256
	a.functions(agent, sealed)
}

func (a *auditor) binaryOnDisk(agent *fleet.Agent) {
	file, err := os.OpenFile(agent.Binary, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		a.find(unreadableBinary, agent.Name, "%v", err)
		return
	}
	defer file.Close()
	a.hashes[agent.Name] = hashOf(file)
	a.functions(agent, file)
}

// hashOf is empty if the file cannot be read.
func hashOf(file io.ReaderAt) string {
	hash := sha256.New()
	if _, err := io.Copy(hash, io.NewSectionReader(file, 0, launch.MaxBinary)); err != nil {
		return ""
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

func (a *auditor) functions(agent *fleet.Agent, binary io.ReaderAt) {
	name := filepath.Base(agent.Binary)
	linked, read := a.linked[agent.Binary]
	if !read {
		var err error
		if linked, err = ReadLinked(binary); err != nil {
			a.find(unreadableBinary, agent.Name, "%s cannot be read: %v", name, err)
			return
		}
		a.linked[agent.Binary] = linked
	}
	a.capabilities(agent.Name, name, linked)
	a.runtime(agent.Name, name, linked)
	a.adapters(agent.Name, name, linked)
}

func (a *auditor) adapters(agent, name string, linked Linked) {
	switch adapters := linked.Adapters(); len(adapters) {
	case 0:
		a.find(noAdapter, agent, "no adapter can be made out in %s", name)
	case 1:
		a.measured(oneAdapter, agent, "%s links one adapter, %s", name, strings.TrimPrefix(adapters[0], module))
	default:
		a.find(manyAdapters, agent, "%s links %d adapters: %s", name, len(adapters), strings.Join(adapters, ", "))
	}
}

func (a *auditor) capabilities(agent, name string, linked Linked) {
	for _, capability := range capabilities {
		if found := linked.among(capability.functions); len(found) > 0 {
			a.find(capability.check, agent, "%s can %s: it links %s", name, capability.does, strings.Join(found, ", "))
		}
	}
	if len(linked.Banned()) == 0 {
		a.measured(noCapability, agent, "none of the %d functions of %s (sha256 %.12s) is a known way to start a process, load code, fetch a URL or listen",
			len(linked), name, a.hashes[agent])
		a.measured(nothingRuns, agent, "the binary links no known way to start a process or load code")
	}
}

func (a *auditor) runtime(agent, name string, linked Linked) {
	for _, guard := range guards {
		if i := slices.IndexFunc(guard.functions, func(f string) bool { return !linked.Has(module + f) }); i >= 0 {
			a.find(foreignRuntime, agent, "%s does not link %s, so this build's tests say nothing about it", name, guard.functions[i])
			return
		}
	}
	for _, guard := range guards {
		a.measured(guard.question, agent, "the binary links %s", strings.Join(guard.functions, ", "))
	}
}
