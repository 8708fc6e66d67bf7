package broker_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/unsettle-k8s/unsettle/fakes/broker"
)

// A provision that fails leaves an orphan, which the platform has to delete.
func Example() {
	b, err := broker.New(broker.Config{Operations: broker.Operations{Provision: broker.InProgress}})
	if err != nil {
		log.Fatal(err)
	}
	// A real test hands httptest.NewServer(b).URL to its controller.
	send := func(method, query, body string) {
		r := httptest.NewRequest(method, "/v2/service_instances/orders?"+query, strings.NewReader(body))
		r.Header.Set("X-Broker-API-Version", "2.17")
		w := httptest.NewRecorder()
		b.ServeHTTP(w, r)
		fmt.Println(method, w.Code)
	}

	send(http.MethodPut, "accepts_incomplete=true",
		`{"service_id": "db", "plan_id": "small", "organization_guid": "o", "space_guid": "s"}`)
	if err := b.Change(broker.Change{Finish: broker.Fail}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(b.State().Instances["orders"].State)

	send(http.MethodDelete, "service_id=db&plan_id=large", "")
	fmt.Println(len(b.State().Instances), "instances;", b.State().Breaches[0].Problem)
	// Output:
	// PUT 202
	// failed
	// DELETE 200
	// 0 instances; plan_id is "large", want "small"
}
