package database

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	port    = 8008
	primary = "primary"
)

var podClient = &http.Client{Timeout: 10 * time.Second}

// A member is a ready pod, and what it said of itself in its last reply.
type member struct {
	name, ip string

	Role string `json:"role"`
	// Term grows with each promotion in the database. A primary keeps that of its own.
	Term    int    `json:"term"`
	Follows string `json:"follows"`
}

// askMembers fails if a ready pod is silent, as that may be the primary.
func (r *reconciler) askMembers(ctx context.Context, db *Database) (members []*member, err error) {
	var pods corev1.PodList
	if err := r.List(ctx, &pods, client.InNamespace(db.Namespace), client.MatchingLabels{nameLabel: db.Name}); err != nil {
		return nil, err
	}
	slices.SortFunc(pods.Items, func(a, b corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp != nil || !slices.ContainsFunc(pod.Status.Conditions, isReady) {
			continue
		}
		m := &member{name: pod.Name, ip: pod.Status.PodIP}
		if err := m.call(ctx, http.MethodGet, "/status", nil); err != nil {
			return nil, err
		}
		members = append(members, m)
	}
	return members, nil
}

func isReady(c corev1.PodCondition) bool {
	return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
}

func (r *reconciler) assignRoles(ctx context.Context, members []*member) error {
	if len(members) == 0 {
		return nil
	}
	leader := leaderOf(members)
	if leader.Role != primary {
		if err := leader.call(ctx, http.MethodPost, "/promote", nil); err != nil {
			return err
		}
	}
	for _, m := range members {
		if m == leader || m.Follows == leader.name || m.Role == primary && r.defect == keepsOldPrimary {
			continue
		}
		if err := m.call(ctx, http.MethodPost, "/follow", map[string]string{"primary": leader.name}); err != nil {
			return err
		}
	}
	return nil
}

// leaderOf returns the primary that was promoted last, or else the first member.
func leaderOf(members []*member) *member {
	leader := members[0]
	for _, m := range members {
		if m.Role == primary && (leader.Role != primary || m.Term > leader.Term) {
			leader = m
		}
	}
	return leader
}

// call takes the reply for the member's new state.
func (m *member) call(ctx context.Context, method, path string, fields map[string]string) error {
	var body []byte
	if fields != nil {
		body, _ = json.Marshal(fields) // text always marshals
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://"+net.JoinHostPort(m.ip, strconv.Itoa(port))+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := podClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s %s of %s: %s", method, path, m.name, response.Status)
	}
	return json.NewDecoder(response.Body).Decode(m)
}
