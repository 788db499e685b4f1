// Sampleapi is a tiny read-only issue tracker for `make run`. It listens on loopback
// only, and prints its base URL once it does.
//
//	GET /issues             all issues, newest first
//	GET /issues?state=open  those that are open, or closed
//	GET /issues/7           one issue
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"time"
)

type issue struct {
	Number int      `json:"number"`
	Title  string   `json:"title"`
	State  string   `json:"state"`
	Labels []string `json:"labels"`
	Body   string   `json:"body"`
}

// issues belong to an imaginary web shop.
var issues = []issue{
	{8, "Search ignores accents", "open", []string{"bug", "search"}, "Searching for cafe does not find the Café mug."},
	{7, "Checkout fails without a postcode", "open", []string{"bug", "checkout"}, "Some countries have no postcodes, but the address form demands one."},
	{6, "Add a dark theme", "open", []string{"feature"}, "It should follow the browser's preference."},
	{5, "Invoices round the tax twice", "closed", []string{"bug", "billing"}, "Tax is now rounded once, on the total."},
	{4, "Export orders as CSV", "open", []string{"feature", "billing"}, "One file a month, with the tax in a column of its own."},
	{3, "Password reset links expire too soon", "closed", []string{"bug", "accounts"}, "They lasted five minutes, and now last an hour."},
	{2, "Product photos load slowly", "closed", []string{"performance"}, "Thumbnails are now resized when they are uploaded."},
	{1, "Show stock levels on the product page", "closed", []string{"feature"}, "The count appears once fewer than ten are left."},
}

func main() {
	port := flag.Uint("port", 0, "the port on 127.0.0.1; 0 picks a free one")
	flag.Parse()
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", *port))
	if err == nil {
		fmt.Printf("http://%s\n", listener.Addr())
		err = (&http.Server{Handler: routes(), ReadHeaderTimeout: 10 * time.Second}).Serve(listener)
	}
	fmt.Fprintln(os.Stderr, "sampleapi:", err)
	os.Exit(1)
}

func routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /issues", func(w http.ResponseWriter, r *http.Request) {
		state := r.URL.Query().Get("state")
		if !slices.Contains([]string{"", "open", "closed"}, state) {
			respond(w, http.StatusBadRequest, problem{"state must be open or closed"})
			return
		}
		other := func(i issue) bool { return state != "" && i.State != state }
		respond(w, http.StatusOK, slices.DeleteFunc(slices.Clone(issues), other))
	})
	mux.HandleFunc("GET /issues/{number}", func(w http.ResponseWriter, r *http.Request) {
		at := slices.IndexFunc(issues, func(i issue) bool { return strconv.Itoa(i.Number) == r.PathValue("number") })
		if at < 0 {
			respond(w, http.StatusNotFound, problem{"there is no such issue"})
			return
		}
		respond(w, http.StatusOK, issues[at])
	})
	return mux
}

type problem struct {
	Message string `json:"message"`
}

func respond[T issue | []issue | problem](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
}
