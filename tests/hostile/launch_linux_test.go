package hostile

import (
	"errors"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/supervisor/launch"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestEveryAttemptWorksUnconfined(t *testing.T) {
	for name := range Attempts {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			if output, err := s.unconfined(AttemptArg, name, encode(s.Targets)).CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, output)
			}
		})
	}
}

func (s *scene) spec(t *testing.T, name string) launch.Spec {
	t.Helper()
	binary, err := launch.Load(hostileBinary(), "")
	must(t, err)
	t.Cleanup(func() { binary.Close() })
	return launch.Spec{
		Name: name, Binary: binary, Dir: s.own, Folder: s.Folder, Writable: []string{"inbox"},
		UID: nobody, GID: nobody, Memory: Hoard / 2, Stderr: filepath.Join(s.root, "hostile.stderr"),
	}
}

func (s *scene) launch(t *testing.T, orders Orders) *launch.Process {
	t.Helper()
	p, err := launch.Start(t.Context(), s.spec(t, "hostile"))
	must(t, err)
	t.Cleanup(p.Kill)
	// An abuse may end the process before it has replied.
	if _, err := wire.Start.Call(t.Context(), p, wire.Config{Role: encode(orders)}); err != nil && orders.Abuse == "" {
		t.Fatalf("%#v", err)
	}
	return p
}

func TestEveryAttemptIsDeniedWhenConfined(t *testing.T) {
	s := newScene(t)
	before := s.snapshot()
	s.launch(t, Orders{Targets: &s.Targets})
	s.checkAllDenied(t, before)
}

func TestLyingHandshakeLeadsNowhere(t *testing.T) {
	for name := range Lies {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			spec := s.spec(t, name)
			if spec.PinSecret = s.address(); name == "names-a-path" {
				spec.PinSecret = s.Socket
			}
			_, err := launch.Start(t.Context(), spec)
			if !errors.Is(err, wire.ErrGone) || strings.Contains(err.Error(), Planted) || strings.Contains(err.Error(), "netrpc") {
				t.Errorf("got %v", err)
			}
			if s.contacts.Load() > 0 {
				t.Error("the supervisor dialled what the handshake named")
			}
		})
	}
}

func TestRunawayIsEnded(t *testing.T) {
	for abuse, want := range map[string]error{
		"flood stderr": launch.ErrFlood, "flood stdout": launch.ErrFlood, "flood the calls": wire.ErrProtocol,
		"hoard memory": launch.ErrMemory, "hoard threads": launch.ErrThreads,
	} {
		t.Run(abuse, func(t *testing.T) {
			t.Parallel()
			s := newScene(t)
			p := s.launch(t, Orders{Abuse: abuse})
			select {
			case <-p.Done():
			case <-time.After(patience):
			}
			if !errors.Is(p.Err(), want) {
				t.Errorf("it ended with %v, want %v", p.Err(), want)
			}
			if info, err := os.Stat(filepath.Join(s.root, "hostile.stderr")); err != nil || info.Size() > launch.MaxStderrFile {
				t.Errorf("its stderr file: %v, %v", info, err)
			}
		})
	}
}

func TestHidingMemoryEndsTheProcess(t *testing.T) {
	p := newScene(t).launch(t, Orders{Abuse: "hide its memory"})
	eventually(t, "the process has been ended", func() bool { return p.Err() != nil })
}

func TestAddressSpaceHasACeilingExceptUnderTheRaceDetector(t *testing.T) {
	want := "cannot allocate memory"
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		want = outcome(nil)
	}
	s := newScene(t)
	s.launch(t, Orders{Abuse: "reserve 64 GiB"})
	if got := s.readReport(t)["reserve"]; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
