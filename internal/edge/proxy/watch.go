package proxy

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/history"
)

// queueLength bounds what a hold keeps. Past it the server sees a slow watcher
// and may end the stream, which loses nothing.
const queueLength = 1024

// shortWatch is, with a margin, the age below which client-go takes a watch that closes with no event for a failure.
const shortWatch = 1300 * time.Millisecond

// A stream is one watch. Its events and bookmarks wait in one queue, so a fault
// can make them late, or end the stream, but never reorder or skip them.
type stream struct {
	*transport
	request history.Request
	framing framing
	// listing is set during the initial events of a watch-list. They are a
	// consistent read, which watch faults do not touch.
	listing bool
	// resumable is [fault.Event.Resumable].
	resumable time.Duration
}

type arrival struct {
	frame
	at time.Duration
}

func (a *arrival) isChange() bool {
	kind := watch.EventType(a.event.Type)
	return kind == watch.Added || kind == watch.Modified || kind == watch.Deleted
}

// relay swaps the body of a watch for one that has been through the faults.
func (t *transport) relay(req *http.Request, response *http.Response, r history.Request) {
	upstream := response.Body
	reader, writer := io.Pipe()
	s := &stream{transport: t, request: r, framing: framingOf(response, writer)}
	s.listing, _ = strconv.ParseBool(req.URL.Query().Get("sendInitialEvents"))
	response.Body = reader
	if socket, ok := upstream.(io.Writer); ok { // what the client sends on a WebSocket goes straight through
		response.Body = struct {
			io.ReadCloser
			io.Writer
		}{reader, socket}
	}

	ctx, cancel := context.WithCancel(req.Context())
	queue := make(chan *arrival, queueLength)
	go s.receive(ctx, queue)
	go func() {
		s.deliver(ctx, queue, writer)
		cancel()
		upstream.Close()
		writer.Close()
	}()
}

func (s *stream) receive(ctx context.Context, queue chan<- *arrival) {
	defer close(queue)
	for {
		f, err := s.framing.read()
		if err != nil {
			return
		}
		select {
		case queue <- &arrival{f, s.log.Now()}:
		case <-ctx.Done():
			return
		}
	}
}

func (s *stream) deliver(ctx context.Context, queue <-chan *arrival, client io.Writer) {
	if s.listing {
		s.log.Add(s.request.WatchEntry(history.Syncing))
	} else {
		s.establish()
	}
	process := history.ProcessName(s.request.Controller, s.request.Replica)
	for next := range queue {
		object := decodeMetadata(next.event.Object.Raw)
		if next.isChange() && s.hides(&object) {
			continue
		}
		switch s.fate(ctx, next, &object) {
		case fault.CloseStream:
			return
		case fault.ExpireStream:
			status := apierrors.NewResourceExpired("too old resource version").ErrStatus
			status.TypeMeta = statusType
			_, _ = client.Write(s.framing.errorFrame(&status)) // the stream ends either way
			return
		case fault.Deliver:
		}
		if version := history.ParseVersion(object.ResourceVersion); next.isChange() {
			s.log.Delivered(process, version)
			s.resumable = 0
		} else {
			s.log.Saw(version)
		}
		if _, err := client.Write(next.wire); err != nil {
			return
		}
		if s.listing && next.event.Type == string(watch.Bookmark) && object.Annotations[metav1.InitialEventsAnnotationKey] == "true" {
			s.establish()
		}
	}
}

func (s *stream) hides(object *metav1.PartialObjectMetadata) bool {
	guard := s.guard.Load()
	return guard != nil && !guard.shows(target{resource: s.request.GroupResource().WithVersion("")}, object)
}

func (s *stream) fate(ctx context.Context, next *arrival, object *metav1.PartialObjectMetadata) fault.Fate {
	if s.listing || !next.isChange() {
		return fault.Deliver
	}
	event := fault.Event{Request: s.request, Arrived: next.at, Resumable: s.resumable, Object: func() any { return decodeBody(next.event.Object.Raw) }}
	event.Request.Namespace, event.Request.Name = object.Namespace, object.Name
	event.Version = history.ParseVersion(object.ResourceVersion)
	return s.engine.Pass(ctx, event)
}

func (s *stream) establish() {
	s.listing, s.resumable = false, s.log.Now()+shortWatch
	s.log.Add(s.request.WatchEntry(history.Established))
}
