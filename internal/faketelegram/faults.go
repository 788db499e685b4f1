package faketelegram

import "net/http"

// Fault handles one request in place of the server. A nil Fault lets it through.
type Fault func(exchange)

type exchange struct {
	w      http.ResponseWriter
	r      *http.Request
	act    func() answer // does what was asked
	closed <-chan struct{}
}

// Script applies faults to the next requests for a method, one each, in order.
// Script("sendMessage", nil, TooMany(1)) refuses the second message.
func (s *Server) Script(method string, faults ...Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults[method] = append(s.faults[method], faults...)
}

func (s *Server) nextFault(method string) Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls[method]++
	s.notify()
	faults := s.faults[method]
	if len(faults) == 0 {
		return nil
	}
	s.faults[method] = faults[1:]
	return faults[0]
}

// TooMany refuses with a 429. As on Telegram, the delay is in the body.
func TooMany(seconds int) Fault {
	return func(x exchange) { tooMany(seconds).write(x.w) }
}

// Status refuses with an HTTP status.
func Status(code int) Fault {
	return func(x exchange) { failure(code, "scripted").write(x.w) }
}

// EchoToken refuses with an HTTP status and a description that holds the token.
func EchoToken(code int) Fault {
	return func(x exchange) { failure(code, "cannot serve "+x.r.URL.Path).write(x.w) }
}

// Drop closes the connection without acting.
func Drop() Fault {
	return func(exchange) { panic(http.ErrAbortHandler) }
}

// AcceptThenDrop acts, and closes the connection without answering.
func AcceptThenDrop() Fault {
	return func(x exchange) {
		x.act()
		panic(http.ErrAbortHandler)
	}
}

// AcceptThenHang acts, and says nothing until the client leaves.
func AcceptThenHang() Fault {
	return func(x exchange) {
		x.act()
		select {
		case <-x.r.Context().Done():
		case <-x.closed:
		}
		panic(http.ErrAbortHandler)
	}
}
