package main

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

type command struct {
	Op, Bootstrap, Topic, Prefix, Group string
	Name, Background                    string
	Count, Partitions, Size, Rate       int
	Timeout                             float64
	Properties                          map[string]any
}

// A job is one command and the tally of what came of it.
type job struct {
	command
	started              time.Time
	finishing            atomic.Bool
	lock                 sync.Mutex
	acknowledged, failed []string
	records              [][]any
	errors               map[string]int
}

func newJob() *job {
	return &job{started: time.Now(), acknowledged: []string{}, failed: []string{}, records: [][]any{}, errors: map[string]int{}}
}

func (j *job) seeds() []string {
	return strings.Split(j.Bootstrap, ",")
}

func (j *job) property(name, otherwise string) string {
	if value, given := j.Properties[name]; given {
		return fmt.Sprint(value)
	}
	return otherwise
}

// hasMore reports whether the record of this number is to be sent. A count below zero has no end but `finish`.
func (j *job) hasMore(number int) bool {
	return number != j.Count && !j.finishing.Load()
}

func (j *job) progress() int {
	j.lock.Lock()
	defer j.lock.Unlock()
	return len(j.acknowledged)
}

// pace waits until the record of this number is due.
func (j *job) pace(number int) {
	if j.Rate > 0 {
		time.Sleep(time.Until(j.started.Add(time.Duration(number) * time.Second / time.Duration(j.Rate))))
	}
}

func (j *job) record(number int) (partition int32, value []byte) {
	return int32(number % j.Partitions), fmt.Appendf(nil, "%-*s", j.Size, fmt.Sprint(j.Prefix, number))
}

func (j *job) delivered(value []byte, err error) {
	j.lock.Lock()
	defer j.lock.Unlock()
	if err == nil {
		j.acknowledged = append(j.acknowledged, unpadded(value))
		return
	}
	j.failed = append(j.failed, unpadded(value))
	j.errors[err.Error()]++
}

func (j *job) countError(err error) {
	j.lock.Lock()
	defer j.lock.Unlock()
	j.errors[err.Error()]++
}

// receive reports whether the job now has all that it wants.
func (j *job) receive(partition int32, offset int64, value []byte) bool {
	j.lock.Lock()
	defer j.lock.Unlock()
	j.records = append(j.records, []any{partition, offset, unpadded(value)})
	return len(j.records) >= j.Count
}

func (j *job) produced() any {
	return map[string]any{"acknowledged": j.acknowledged, "failed": j.failed, "errors": j.errors}
}

func (j *job) consumed() any {
	return map[string]any{"records": j.records, "errors": j.errors}
}

func unpadded(value []byte) string {
	return strings.TrimRight(string(value), " ")
}
