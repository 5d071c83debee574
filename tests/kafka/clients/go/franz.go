package main

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func franzClient(j *job, options ...kgo.Opt) (*kgo.Client, error) {
	security, err := franzSecurity(j)
	if err != nil {
		return nil, err
	}
	return kgo.NewClient(append(append(options, security...),
		kgo.SeedBrokers(j.seeds()...),
		kgo.ClientID(j.property("client.id", "franz-go")),
		kgo.WithLogger(kgo.BasicLogger(os.Stderr, kgo.LogLevelWarn, nil)),
	)...)
}

func franzProduce(ctx context.Context, j *job) (any, error) {
	options := []kgo.Opt{kgo.RecordPartitioner(kgo.ManualPartitioner())}
	if acks, weaker := map[string]kgo.Acks{"0": kgo.NoAck(), "1": kgo.LeaderAck()}[j.property("acks", "all")]; weaker {
		options = append(options, kgo.RequiredAcks(acks), kgo.DisableIdempotentWrite())
	}
	client, err := franzClient(j, options...)
	if err != nil {
		return nil, err
	}
	var pending sync.WaitGroup
	for number := 0; j.hasMore(number); number++ {
		pending.Add(1)
		j.pace(number)
		partition, value := j.record(number)
		client.Produce(ctx, &kgo.Record{Topic: j.Topic, Partition: partition, Value: value}, func(_ *kgo.Record, err error) {
			j.delivered(value, err)
			pending.Done()
		})
	}
	// Closing fails whatever a flush that ran out of time has left.
	_ = client.Flush(ctx)
	client.Close()
	pending.Wait()
	return j.produced(), nil
}

func franzConsume(ctx context.Context, j *job) (any, error) {
	client, err := franzClient(j, kgo.ConsumerGroup(j.Group), kgo.ConsumeTopics(j.Topic), kgo.FetchMaxWait(500*time.Millisecond))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	for done := false; !done && ctx.Err() == nil; {
		fetches := client.PollFetches(ctx)
		fetches.EachError(func(_ string, _ int32, err error) { j.countError(err) })
		fetches.EachRecord(func(record *kgo.Record) { done = j.receive(record.Partition, record.Offset, record.Value) })
	}
	if err := client.CommitUncommittedOffsets(ctx); err != nil {
		j.countError(err)
	}
	return j.consumed(), nil
}

func franzDeleteTopic(ctx context.Context, j *job) (any, error) {
	client, err := franzClient(j)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	request := kmsg.NewPtrDeleteTopicsRequest()
	request.TopicNames = []string{j.Topic}
	request.Topics = []kmsg.DeleteTopicsRequestTopic{{Topic: &j.Topic}}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	return nil, kerr.ErrorForCode(response.Topics[0].ErrorCode)
}
