package httpfake_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	httpfake "github.com/unsettle-k8s/unsettle/fakes/http"
)

// A cloud API that is slow to show a write tempts a controller to create twice.
func Example() {
	cloud, err := httpfake.New(httpfake.Config{
		Collections: []httpfake.Collection{{Name: "volume", Path: "/volumes", Lag: 1}},
	})
	if err != nil {
		log.Fatal(err)
	}
	// A real test hands httptest.NewServer(cloud).URL to its controller.
	send := func(method, body string) {
		w := httptest.NewRecorder()
		cloud.ServeHTTP(w, httptest.NewRequest(method, "/volumes", strings.NewReader(body)))
		fmt.Println(method, w.Code, w.Body)
	}

	send(http.MethodPost, `{"size": 10}`)
	send(http.MethodGet, "")
	fmt.Println("in truth:", cloud.State().Collections["volume"])
	send(http.MethodGet, "")
	// Output:
	// POST 201 {"id":"volume-1","size":10}
	// GET 200 []
	// in truth: map[volume-1:map[id:volume-1 size:10]]
	// GET 200 [{"id":"volume-1","size":10}]
}
