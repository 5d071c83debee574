import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.common.serialization.StringDeserializer;

/** Reads in a consumer group or a share group. Closing the consumer commits. */
final class Consume extends Job {
    final Map<Integer, Long> positions = new ConcurrentHashMap<>();
    private final List<List<Object>> records = Collections.synchronizedList(new ArrayList<>());

    Consume(Command command) {
        super(command);
    }

    @Override
    public Object call() {
        if (command.json().path("share").asBoolean()) {
            var settings = command.settings(Map.of("group.id", command.text("group")));
            try (var consumer = new KafkaShareConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
                consumer.subscribe(List.of(command.text("topic")));
                read(timeout -> {
                    // Acknowledges the last poll's records in a request of its own, not inside the next fetch.
                    consumer.commitSync().values().forEach(error -> error.ifPresent(this::count));
                    return consumer.poll(timeout);
                });
                consumer.commitSync().values().forEach(error -> error.ifPresent(this::count));
            }
        } else {
            try (var consumer = command.subscribedConsumer()) {
                read(consumer::poll);
            }
        }
        return Map.of("records", records, "errors", errors);
    }

    @Override
    int progress() {
        return records.size();
    }

    private void read(Function<Duration, ConsumerRecords<String, String>> poll) {
        int count = command.number("count");
        while (count < 0 ? !finishing : records.size() < count && elapsedMillis() < timeoutMillis()) {
            for (var record : poll.apply(Duration.ofMillis(200))) {
                records.add(List.of(record.partition(), record.offset(), record.value().stripTrailing()));
                positions.merge(record.partition(), record.offset(), Math::max);
            }
        }
    }
}
