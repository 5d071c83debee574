import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.producer.Callback;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.errors.TimeoutException;

/** Writes numbered records, and keeps each one's fate. */
final class Produce extends Job {
    private final List<String> acknowledged = new ArrayList<>();
    private final List<String> failed = new ArrayList<>();
    private final List<String> aborted = new ArrayList<>();
    private KafkaProducer<String, String> producer;
    private int sent;
    private long lastAcknowledgement;
    private long longestPause;

    Produce(Command command) {
        super(command);
    }

    @Override
    public Object call() throws InterruptedException {
        producer = command.producer(Map.of(
                "max.block.ms", timeoutMillis(),
                "delivery.timeout.ms", timeoutMillis(),
                "request.timeout.ms", Math.min(30_000, timeoutMillis() / 2)));
        try {
            if (command.json().path("properties").has("transactional.id")) {
                sendInTransactions();
            } else {
                sendPlainly();
            }
            return outcome();
        } finally {
            producer.close(Duration.ofMillis(timeoutMillis()));
        }
    }

    @Override
    synchronized int progress() {
        return acknowledged.size();
    }

    private void sendPlainly() throws InterruptedException {
        // Without metadata each send would wait out the timeout by itself.
        producer.partitionsFor(command.text("topic"));
        while (hasMore()) {
            String value = nextValue();
            send(value, (metadata, error) -> settle(List.of(value), error));
        }
        producer.flush();
    }

    private void sendInTransactions() throws InterruptedException {
        int size = command.json().path("transaction").asInt(50);
        int abortEvery = command.number("abort_every");
        producer.initTransactions();
        for (int number = 1; hasMore(); number++) {
            var values = new ArrayList<String>();
            try {
                producer.beginTransaction();
                while (hasMore() && values.size() < size) {
                    values.add(nextValue());
                    send(values.get(values.size() - 1), null);
                }
                producer.flush();
                if (abortEvery == 0 || number % abortEvery != 0) {
                    untilAnswered(producer::commitTransaction);
                    settle(values, null);
                    continue;
                }
            } catch (KafkaException error) {
                count(error);
            }
            // An error that is fatal to the producer is thrown again here, and ends the job.
            untilAnswered(producer::abortTransaction);
            aborted.addAll(values);
        }
    }

    /** After a timeout the outcome is unknown, and the only step allowed is the same one again. */
    private void untilAnswered(Runnable step) {
        while (true) {
            try {
                step.run();
                return;
            } catch (TimeoutException error) {
                count(error);
            }
        }
    }

    private boolean hasMore() {
        return sent != command.number("count") && !finishing;
    }

    private String nextValue() {
        return command.text("prefix") + sent;
    }

    private void send(String value, Callback callback) throws InterruptedException {
        if (command.number("rate") > 0) {
            Thread.sleep(Math.max(0, sent * 1000L / command.number("rate") - elapsedMillis()));
        }
        String padded = value + " ".repeat(Math.max(0, command.number("size") - value.length()));
        int partition = sent++ % command.number("partitions");
        producer.send(new ProducerRecord<>(command.text("topic"), partition, null, padded), callback);
    }

    private synchronized void settle(List<String> values, Exception error) {
        if (error != null) {
            count(error);
            failed.addAll(values);
            return;
        }
        if (!acknowledged.isEmpty()) {
            longestPause = Math.max(longestPause, elapsedMillis() - lastAcknowledgement);
        }
        lastAcknowledgement = elapsedMillis();
        acknowledged.addAll(values);
    }

    private synchronized Object outcome() {
        int connections = producer.metrics().entrySet().stream()
                .filter(metric -> metric.getKey().name().equals("connection-creation-total"))
                .mapToInt(metric -> ((Number) metric.getValue().metricValue()).intValue())
                .sum();
        return Map.of(
                "acknowledged", acknowledged,
                "failed", failed,
                "aborted", aborted,
                "errors", errors,
                "connections", connections,
                "longest_pause_ms", longestPause);
    }
}
