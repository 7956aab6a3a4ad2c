"""Lets a simulated World store its state as the ConfigMaps do: record by record, and not save by save."""

import orjson

from goalkeeper.core.model.effects import SaveState
from goalkeeper.core.model.inputs import Response


class TornSaves:
    """A mixin for World. A critical save stores only its own records, and a crash can keep any part of the rest."""

    def tear(self, count_of):
        """Of each record's unstored values, stores as many as `count_of(key, values)` says. The rest are lost."""
        for key, values in list(self.unstored.items()):
            self._store(key, count_of(key, values))

    def _store(self, key, count):
        values = self.unstored.pop(key)
        del self._unflushed[key]
        if count:
            self.records[key] = values[count - 1]
            if self.records[key] is None:
                del self.records[key]

    def _boot(self):
        super()._boot()
        self.unstored = {}  # by key: the values that have been saved, in order, and that a crash may lose

    def _perform(self, effect):
        if isinstance(effect, SaveState):
            for key, value in orjson.loads(orjson.dumps(effect.records)).items():
                self.unstored.setdefault(key, []).append(value)
        super()._perform(effect)

    def _carry_out(self, request):
        save = request.effect
        if isinstance(save, SaveState) and save.critical and request.answer is None:
            for key in filter(self.unstored.__contains__, save.records):
                self._store(key, len(self.unstored[key]))
            request.answer = Response(save.id, 200)
        return super()._carry_out(request)

    def _flush(self):
        super()._flush()
        self.unstored = {}
