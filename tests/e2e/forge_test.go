package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// The tokens that a forge knows.
const (
	workflowToken = "workflow-token"
	readOnlyToken = "read-only-token"
	personalToken = "personal-token"
)

var forgeAccounts = map[string]string{
	workflowToken: "github-actions[bot]", readOnlyToken: "github-actions[bot]", personalToken: "benchmarks",
}

// forge mocks the comments of pull request 7, as GitHub's API and GitLab's give them.
type forge struct {
	url string

	mu sync.Mutex
	// A comment's id is its index.
	comments []forgeComment
	// outages is how many of the next calls fail.
	outages int
}

type forgeComment struct{ author, body string }

func (r *rig) forge() *forge {
	f := &forge{}
	mux := http.NewServeMux()
	const github, gitlab = "/repos/team/engine/issues", "/projects/3/merge_requests/7/notes"
	for pattern, handle := range map[string]func(string, http.ResponseWriter, *http.Request){
		"GET /user": f.user,

		"GET " + github + "/7/comments": f.list, "POST " + github + "/7/comments": f.add,
		"PATCH " + github + "/comments/{id}": f.edit,

		"GET " + gitlab: f.list, "POST " + gitlab: f.add, "PUT " + gitlab + "/{id}": f.edit,
	} {
		mux.HandleFunc(pattern, f.guarded(handle))
	}
	server := httptest.NewServer(mux)
	r.Cleanup(server.Close)
	f.url = server.URL
	return f
}

func (f *forge) guarded(handle func(string, http.ResponseWriter, *http.Request)) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		f.mu.Lock()
		defer f.mu.Unlock()
		token := strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer ")
		switch {
		case f.outages > 0:
			f.outages--
			w.WriteHeader(http.StatusBadGateway)
		case forgeAccounts[token] == "":
			w.WriteHeader(http.StatusUnauthorized)
		case token == readOnlyToken && request.Method != http.MethodGet:
			w.WriteHeader(http.StatusForbidden)
		default:
			handle(forgeAccounts[token], w, request)
		}
	}
}

type forgeAccount struct {
	Login    string `json:"login"`
	Username string `json:"username"`
}

func (*forge) user(account string, w http.ResponseWriter, _ *http.Request) {
	if strings.HasSuffix(account, "[bot]") {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	_ = json.NewEncoder(w).Encode(forgeAccount{account, account})
}

func (f *forge) list(_ string, w http.ResponseWriter, request *http.Request) {
	type listed struct {
		ID     int          `json:"id"`
		Body   string       `json:"body"`
		User   forgeAccount `json:"user"`
		Author forgeAccount `json:"author"`
	}
	const pageSize = 100
	number, _ := strconv.Atoi(request.FormValue("page"))
	number = max(number, 1)
	onPage := []listed{}
	for id := (number - 1) * pageSize; id < min(number*pageSize, len(f.comments)); id++ {
		by := forgeAccount{f.comments[id].author, f.comments[id].author}
		onPage = append(onPage, listed{ID: id, Body: f.comments[id].body, User: by, Author: by})
	}
	if number*pageSize < len(f.comments) {
		path := f.url + request.URL.Path
		w.Header().Set("Link", fmt.Sprintf(`<%s?page=1>; rel="first", <%[1]s?page=%d>; rel="next"`, path, number+1))
	}
	_ = json.NewEncoder(w).Encode(onPage)
}

func (f *forge) add(account string, w http.ResponseWriter, request *http.Request) {
	f.comments = append(f.comments, forgeComment{author: account})
	f.comments[len(f.comments)-1].write(w, request)
}

// edit lets anyone change any comment, as a token that may write does.
func (f *forge) edit(_ string, w http.ResponseWriter, request *http.Request) {
	id, _ := strconv.Atoi(request.PathValue("id"))
	f.comments[id].write(w, request)
}

func (c *forgeComment) write(w http.ResponseWriter, request *http.Request) {
	var sent struct{ Body string }
	if json.NewDecoder(request.Body).Decode(&sent) != nil || sent.Body == "" {
		w.WriteHeader(http.StatusUnprocessableEntity)
	}
	c.body = sent.Body
	fmt.Fprint(w, "{}")
}

func (f *forge) post(count int, author, body string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.comments = append(f.comments, slices.Repeat([]forgeComment{{author, body}}, count)...)
}

func (f *forge) failNext() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.outages++
}

// by gives the bodies of an account's comments.
func (f *forge) by(author string) (bodies []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range f.comments {
		if c.author == author {
			bodies = append(bodies, c.body)
		}
	}
	return bodies
}
