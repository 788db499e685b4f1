package pinned

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestRequestArrivesWholeOnOneConnection(t *testing.T) {
	overEach(t, func(t *testing.T, protocol string) {
		s := serve(t, protocol, Config{}, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			fmt.Fprint(w, r.ProtoMajor == 2, " ", r.Method, " ", r.RequestURI, " ", r.Header["User-Agent"], " ", string(body))
		})
		got := s.must(t, Request{Method: "PUT", Path: "/a%2Fb/日 本", Query: url.Values{"q": {"x&y"}}, Header: http.Header{"user-agent": {"mine"}}, Body: []byte("hello")})
		if want := fmt.Sprint(protocol == "h2", " PUT /api/a%2Fb/%E6%97%A5%20%E6%9C%AC?q=x%26y [mine] hello"); string(got.Body) != want {
			t.Errorf("got %q, want %q", got.Body, want)
		}
		for range 20 {
			s.must(t, Request{})
		}
		if dials := s.relay.dials.Load(); dials != 1 {
			t.Errorf("%d connections for requests in a row", dials)
		}
	})
}

func TestConcurrentRequestsGetTheirOwnResponses(t *testing.T) {
	overEach(t, func(t *testing.T, protocol string) {
		s := serve(t, protocol, Config{}, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.Path) })
		var group sync.WaitGroup
		for worker := range 8 {
			group.Go(func() {
				for i := range 20 {
					path := fmt.Sprintf("/%d/%d", worker, i)
					if got, err := s.Do(t.Context(), Request{Method: "POST", Path: path}); err != nil || string(got.Body) != "/api"+path {
						t.Errorf("%s gave %v, %v", path, got, err)
					}
				}
			})
		}
		group.Wait()
	})
}

func TestRefusedRequestsAreNotSent(t *testing.T) {
	s := serve(t, "plain", Config{MaxRequest: 10}, func(http.ResponseWriter, *http.Request) {})
	for name, request := range map[string]Request{
		"large body":   {Method: "POST", Body: make([]byte, 11)},
		"long query":   {Query: url.Values{"q": {strings.Repeat("x", maxURL)}}},
		"large header": {Header: http.Header{"X": {strings.Repeat("x", maxHeader)}}},
		"tunnel":       {Method: "CONNECT"},
		"host header":  {Header: http.Header{"host": {"other.example"}}},
		"line break":   {Header: http.Header{"X": {"a\r\nY: b"}}},
		"parent":       {Path: "/../admin"},
		"bad escape":   {Path: "/100%"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := s.Do(t.Context(), request)
			_ = wantFault(t, err, Refused)
		})
	}
	if dials := s.relay.dials.Load(); dials != 0 {
		t.Errorf("%d connections were made", dials)
	}
}

func TestRedirectsAndProxiesAreNotUsed(t *testing.T) {
	var seen []string
	t.Setenv("HTTP_PROXY", "http://proxy.example")
	s := serve(t, "plain", Config{URL: "http://service.example/api"}, func(w http.ResponseWriter, r *http.Request) {
		seen = append(seen, r.Host+" "+r.RequestURI)
		http.Redirect(w, r, "/api/next", http.StatusTemporaryRedirect)
	})
	_, err := s.Do(t.Context(), Request{})
	s.server.Close()
	if failed := wantFault(t, err, BadStatus); failed.Status != http.StatusTemporaryRedirect || fmt.Sprint(seen) != "[service.example /api]" {
		t.Errorf("status %d after %q", failed.Status, seen)
	}
}

func TestCertificatesAreChecked(t *testing.T) {
	for name, config := range map[string]Config{
		"unknown authority": {Roots: []byte{}},
		"no certificates":   {Roots: []byte("not PEM")},
		"another name":      {URL: "https://service.test"},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, "tls", config, func(http.ResponseWriter, *http.Request) { t.Error("the request was sent") })
			_, err := s.Do(t.Context(), Request{})
			_ = wantFault(t, err, BadTLS)
		})
	}
}

func TestNoConnectionIsUnreachable(t *testing.T) {
	_, err := endpointOf(t, Config{URL: "https://service.example"}).Do(t.Context(), Request{Method: "POST"})
	_ = wantFault(t, err, Unreachable)
}

func TestSizeIsLimitedAfterDecompression(t *testing.T) {
	overEach(t, func(t *testing.T, protocol string) {
		s := serve(t, protocol, Config{MaxResponse: 4000}, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			zipped := gzip.NewWriter(w)
			_, _ = zipped.Write(make([]byte, map[string]int{"/api/fits": 4000, "/api/over": 4001, "/api/bomb": 2 << 20}[r.URL.Path]))
			_ = zipped.Close()
		})
		for _, path := range []string{"/over", "/bomb"} {
			_, err := s.Do(t.Context(), Request{Path: path})
			_ = wantFault(t, err, TooLarge)
		}
		if got := s.must(t, Request{Path: "/fits"}); !bytes.Equal(got.Body, make([]byte, 4000)) {
			t.Errorf("got %d bytes", len(got.Body))
		}
	})
}

func TestDrippingServerRunsOutOfTime(t *testing.T) {
	overEach(t, func(t *testing.T, protocol string) {
		s := serve(t, protocol, Config{}, func(w http.ResponseWriter, r *http.Request) {
			for r.URL.Path == "/api/drip" && r.Context().Err() == nil {
				fmt.Fprint(w, ".")
				_ = http.NewResponseController(w).Flush()
				time.Sleep(5 * time.Millisecond)
			}
		})
		s.must(t, Request{}) // so that the short limit is not spent on connecting
		_, err := s.Do(t.Context(), Request{Path: "/drip", Timeout: 300 * time.Millisecond})
		if !errors.Is(wantFault(t, err, Lost), context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		s.must(t, Request{})
	})
}

func TestOnlyReadsAreSentAgain(t *testing.T) {
	overEach(t, func(t *testing.T, protocol string) {
		var drops atomic.Int32
		s := serve(t, protocol, Config{}, func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/api/drop" {
				drops.Add(1)
				panic(http.ErrAbortHandler)
			}
		})
		for method, want := range map[string]int32{"GET": 2, "POST": 1, "PUT": 1, "DELETE": 1} {
			s.must(t, Request{})
			_, err := s.Do(t.Context(), Request{Method: method, Path: "/drop", Header: http.Header{"Idempotency-Key": {"k"}}})
			_ = wantFault(t, err, Lost)
			if sent := drops.Swap(0); sent != want {
				t.Errorf("%s was sent %d times, want %d", method, sent, want)
			}
		}
	})
}

// A server that has forgotten a connection fails whatever next comes on it.
func TestChangeAvoidsAnIdleConnection(t *testing.T) {
	overEach(t, func(t *testing.T, protocol string) {
		var seen sync.Map
		s := serve(t, protocol, Config{}, func(_ http.ResponseWriter, r *http.Request) {
			if _, again := seen.LoadOrStore(r.RemoteAddr, true); again {
				panic(http.ErrAbortHandler)
			}
		})
		s.must(t, Request{})
		s.pool.lines[0].answered = time.Now().Add(-maxIdleForChange)
		s.must(t, Request{Method: "POST"})
	})
}

func TestChangeAvoidsAClosedConnection(t *testing.T) {
	overEach(t, func(t *testing.T, protocol string) {
		s := serve(t, protocol, Config{}, func(http.ResponseWriter, *http.Request) {})
		s.must(t, Request{})
		s.server.CloseClientConnections()
		for s.pool.lines[0].conn.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		s.must(t, Request{Method: "POST"})
	})
}

func TestErrorKeepsStatusHeaderAndBody(t *testing.T) {
	s := serve(t, "plain", Config{}, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("If-None-Match") != "" {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		w.Header().Set("Retry-After", "7")
		http.Error(w, "slow down", http.StatusTooManyRequests)
	})
	_, err := s.Do(t.Context(), Request{})
	failed := wantFault(t, err, BadStatus)
	if failed.Status != 429 || failed.RetryAfter != 7*time.Second || string(failed.Body) != "slow down\n" || failed.Header.Get("Retry-After") != "7" {
		t.Errorf("got %+v", *failed)
	}
	if got := s.must(t, Request{Header: http.Header{"If-None-Match": {"x"}}}); got.Status != http.StatusNotModified {
		t.Errorf("got status %d", got.Status)
	}
}

func TestRetryAfter(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-5": 0, "NaN": 0, "120": 2 * time.Minute, "0.25": 250 * time.Millisecond, "1e30": maxRetryAfter,
		"Wed, 21 Oct 2015 07:28:30 GMT": 30 * time.Second,
		"Wed, 21 Oct 2015 07:00:00 GMT": 0,
	} {
		if got := retryAfter(http.Header{"Retry-After": {value}, "Date": {"Wed, 21 Oct 2015 07:28:00 GMT"}}); got != want {
			t.Errorf("%q gave %v, want %v", value, got, want)
		}
	}
}

// BenchmarkDo compares a request that carries a secret with the same by net/http alone.
func BenchmarkDo(b *testing.B) {
	payload := bytes.Repeat([]byte("some ordinary text "), 200)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(payload) }))
	defer server.Close()
	s := site{Endpoint: endpointOf(b, Config{URL: server.URL, Secret: NewSecret("sk-0123456789abcdefghij"), Dial: func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", server.Listener.Addr().String())
	}})}
	var ours, floor time.Duration
	for b.Loop() {
		start := time.Now()
		s.must(b, Request{Method: "POST", Body: payload, Auth: BasicAuth("me")})
		ours += time.Since(start)
		start = time.Now()
		response, err := server.Client().Post(server.URL, "text/plain", bytes.NewReader(payload))
		if err != nil {
			b.Fatal(err)
		}
		_, _ = io.ReadAll(response.Body)
		_ = response.Body.Close()
		floor += time.Since(start)
	}
	b.ReportMetric(float64(ours)/float64(floor), "x-net/http")
}

func TestRootsAreFetchedWhenNeededAndAgainAfterAFailure(t *testing.T) {
	var s site
	fetches := 0
	s = serve(t, "tls", Config{FetchRoots: func(context.Context) ([]byte, error) {
		if fetches++; fetches == 1 {
			return nil, errors.New("not now")
		}
		return rootsOf(s.server), nil
	}}, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Connection", "close") })
	_, err := s.Do(t.Context(), Request{})
	_ = wantFault(t, err, Unreachable)
	s.must(t, Request{})
	s.must(t, Request{})
	if fetches != 2 {
		t.Errorf("%d fetches", fetches)
	}
}
