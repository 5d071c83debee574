package main

import (
	"context"
	"log"
	"os"
	"time"

	"github.com/IBM/sarama"
)

func saramaConfig(j *job) *sarama.Config {
	sarama.Logger = log.New(os.Stderr, "", log.Lmicroseconds)
	config := sarama.NewConfig()
	config.ClientID = j.property("client.id", "sarama")
	// The newest that it speaks; ApiVersions then lowers each request to what the broker knows.
	config.Version = sarama.MaxVersion
	return config
}

func saramaProduce(_ context.Context, j *job) (any, error) {
	config := saramaConfig(j)
	config.Producer.Partitioner = sarama.NewManualPartitioner
	config.Producer.Return.Successes = true
	config.Producer.RequiredAcks = sarama.WaitForAll
	if acks, weaker := map[string]sarama.RequiredAcks{"0": sarama.NoResponse, "1": sarama.WaitForLocal}[j.property("acks", "all")]; weaker {
		config.Producer.RequiredAcks = acks
	}
	producer, err := sarama.NewAsyncProducer(j.seeds(), config)
	if err != nil {
		return nil, err
	}
	defer producer.Close()
	go func() {
		for number := range j.Count {
			j.pace(number)
			partition, value := j.record(number)
			producer.Input() <- &sarama.ProducerMessage{Topic: j.Topic, Partition: partition, Value: sarama.ByteEncoder(value)}
		}
	}()
	for range j.Count {
		select {
		case message := <-producer.Successes():
			j.delivered(message.Value.(sarama.ByteEncoder), nil)
		case failure := <-producer.Errors():
			j.delivered(failure.Msg.Value.(sarama.ByteEncoder), failure.Err)
		}
	}
	return j.produced(), nil
}

func saramaConsume(ctx context.Context, j *job) (any, error) {
	config := saramaConfig(j)
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Group.Rebalance.Retry.Backoff = 200 * time.Millisecond
	group, err := sarama.NewConsumerGroup(j.seeds(), j.Group, config)
	if err != nil {
		return nil, err
	}
	defer group.Close()
	ctx, finish := context.WithCancel(ctx)
	defer finish()
	for ctx.Err() == nil {
		if err := group.Consume(ctx, []string{j.Topic}, member{j, finish}); err != nil && ctx.Err() == nil {
			j.countError(err)
			time.Sleep(config.Consumer.Group.Rebalance.Retry.Backoff)
		}
	}
	return j.consumed(), nil
}

type member struct {
	job    *job
	finish context.CancelFunc
}

func (member) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (member) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (m member) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		session.MarkMessage(message, "")
		if m.job.receive(message.Partition, message.Offset, message.Value) {
			m.finish()
		}
	}
	return nil
}
