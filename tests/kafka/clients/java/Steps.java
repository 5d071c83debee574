import java.time.Duration;
import java.util.Map;
import org.apache.kafka.clients.consumer.CloseOptions;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;

/** Producers and consumers that a test moves one call at a time. */
final class Steps {
    interface Handle {
        Object take(Command step);
    }

    private Steps() {}

    static Handle producer(Command command) {
        var producer = command.producer(Map.of());
        return step -> {
            switch (step.text("step")) {
                case "init" -> producer.initTransactions();
                case "begin" -> producer.beginTransaction();
                case "send" -> step.texts("values").forEach(value ->
                        producer.send(new ProducerRecord<>(step.text("topic"), step.number("partition"), null, value)));
                case "flush" -> producer.flush();
                case "commit" -> producer.commitTransaction();
                case "abort" -> producer.abortTransaction();
                case "close" -> producer.close(Duration.ZERO);
                default -> throw new IllegalArgumentException(step.text("step"));
            }
            return null;
        };
    }

    static Handle consumer(Command command) {
        var consumer = command.subscribedConsumer();
        return step -> {
            switch (step.text("step")) {
                case "poll" -> {
                    consumer.poll(Duration.ofMillis(100));
                    return consumer.assignment().stream().map(TopicPartition::partition).sorted().toList();
                }
                case "commit" -> consumer.commitSync();
                case "close" -> consumer.close(CloseOptions.timeout(Duration.ofSeconds(1)));
                default -> throw new IllegalArgumentException(step.text("step"));
            }
            return null;
        };
    }
}
