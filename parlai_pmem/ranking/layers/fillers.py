"""Grounding's scores for what fills a template: its item, and each stated placeholder's value.

Neither looks at what an item or a value is called, so both carry over to ones that are new.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from parlai_pmem.ranking.inputs.batch import Batch
from parlai_pmem.ranking.inputs.candidates import Tables
from parlai_pmem.ranking.inputs.transcript import SOURCES
from parlai_pmem.ranking.layers.embeddings import Embeddings
from parlai_pmem.ranking.layers.scores import IMPOSSIBLE
from parlai_pmem.tracking.state import IN_FOCUS, ITEM_FLAGS, OFFERED, RETURNED

WIDTH = 32  # of the embeddings of categories, placeholders and the words around values
_HIDDEN = 64
_TASTE_GAIN = 4  # a strict order needs large weights, and this lets them grow that much faster
_STANDING_FEATURES = 7
_RECENCIES = 3  # a mention is its slot's latest, the one before, or earlier
_AGES = 4


class ItemScorer(nn.Module):
    def __init__(
        self, width: int, profile_values: int, attributes: int, columns: int, numeric: int
    ) -> None:
        super().__init__()
        # An item's place among the results counts as one more number.
        standing = _STANDING_FEATURES * (numeric + 1)
        features = WIDTH + len(ITEM_FLAGS) + (max(attributes, 1) + 2) * columns + standing
        self.from_item = nn.Linear(features, _HIDDEN)
        self.from_query = nn.Linear(width, _HIDDEN, bias=False)
        self.template_weights = nn.Linear(width, features + _HIDDEN + 1)
        self.query_weights = nn.Linear(width, features + _HIDDEN + 1, bias=False)
        self.profile_weights = Embeddings(profile_values, features, deviation=0)
        self.plain_weights = nn.Parameter(torch.zeros(features))
        nn.init.zeros_(self.query_weights.weight)
        self.flags: Tensor
        self.register_buffer("flags", torch.tensor(ITEM_FLAGS), persistent=False)

    def forward(
        self,
        query: Tensor,
        templates: Tensor,
        needs: Tensor,
        batch: Batch,
        seen: Tensor,
        embed: Embeddings,
    ) -> tuple[Tensor, Tensor]:
        """The scores [N, templates, 1 + items], and where an item lacks a cell that is spoken of.

        `needs` has the columns that each template speaks of, and `seen` training's categories.
        """
        # Weight 0 of each is the score of the items that the dialog doesn't know.
        by_template, by_query = self.template_weights(templates), self.query_weights(query)
        unknown = (by_template[:, 0] + by_query[:, :1])[..., None]
        if not len(batch.item_places) and not self.training:  # half of all live replies
            scores = torch.cat([unknown, torch.full_like(unknown, IMPOSSIBLE)], dim=2)
            return scores, torch.zeros_like(scores, dtype=torch.bool)

        # Most of the [N, items] grid is padding, so only its real places are worked on.
        places, grid = batch.item_places, batch.items.shape[:2]
        turn = places // grid[1]
        flags, cells, ids = (
            batch.items[..., 1].flatten().index_select(0, places),
            batch.cells,
            batch.categories,
        )
        filled, wanted = cells > 0, batch.wanted.index_select(0, turn)
        in_profile = cells[:, None] == batch.profile_keys.index_select(0, batch.window[turn])
        facts = [
            (flags[:, None] & self.flags) > 0,
            (in_profile & filled[:, None]).flatten(1),
            (cells == wanted) & filled,
            (cells != wanted) & (wanted > 0),
        ]
        # A value that training never saw counts as its column's average.
        sums = functional.embedding(seen, embed.weight, padding_idx=0).sum(1)
        averages = sums / (seen > 0).sum(1, keepdim=True).clamp(min=1)
        categories = embed(ids).addmm((ids == 0).to(averages.dtype), averages)
        standing = _standing(batch.numbers, batch.items[..., 1])
        # The given features are kept apart from the learnt ones, as they need no gradient.
        given = torch.cat([*facts, standing.flatten(0, 1).index_select(0, places)], dim=1)
        widths = [WIDTH, given.shape[1], _HIDDEN]
        of_categories, of_given = self.from_item.weight.split(widths[:2], dim=1)
        hidden = (self.from_query(query) + self.from_item.bias).index_select(0, turn)
        hidden = hidden.addmm(categories, of_categories.T).addmm_(given, of_given.T).relu_()

        # What this profile likes in an item, whatever is being said of it.
        taste = (self.plain_weights + self.profile_weights(batch.profile)) * _TASTE_GAIN
        by_turn = by_query[:, 1:] + functional.pad(taste, (0, _HIDDEN)).index_select(
            0, batch.window
        )
        known = query.new_zeros(len(places), len(needs))
        for features, of_turn, of_template in zip(
            (categories, given, hidden),
            by_turn.split(widths, dim=1),
            by_template[:, 1:].split(widths, dim=1),
            strict=True,
        ):
            for_any = (features * of_turn.index_select(0, turn)).sum(1, keepdim=True)
            known = (known + for_any).addmm_(features, of_template.T)
        lacks = (~filled).to(needs.dtype) @ needs.T > 0
        lacks = lacks.new_zeros(grid.numel(), len(needs)).index_copy_(0, places, lacks)
        known = known.new_full((grid.numel(), len(needs)), IMPOSSIBLE).index_copy(0, places, known)
        scores = torch.cat([unknown, known.unflatten(0, grid).mT], dim=2)
        return scores, functional.pad(lacks.unflatten(0, grid).mT, (1, 0))


def _standing(numbers: Tensor, flags: Tensor) -> Tensor:
    """Where each item's numbers stand among those still on offer, and against the focus's."""
    places = torch.arange(flags.shape[1], device=flags.device).expand_as(flags)
    numbers = torch.cat([numbers.mT, places[:, None] / 16], dim=1)  # [N, numbers, items]
    has_number = ~numbers.isnan()
    numbers = numbers.nan_to_num()
    on_offer = ((flags & (RETURNED | OFFERED)) == RETURNED)[:, None] & has_number
    ordered = numbers.where(on_offer, torch.inf).sort(dim=2).values
    below = torch.searchsorted(ordered, numbers)
    above = on_offer.sum(2, keepdim=True) - torch.searchsorted(ordered, numbers, right=True)
    is_focus = ((flags & IN_FOCUS) > 0)[:, None]
    focus = (numbers * is_focus).sum(2, keepdim=True)
    features = [
        has_number,
        numbers.clamp(-4, 4),
        below.log1p(),
        above.log1p(),
        below == 0,
        above == 0,
        (numbers - focus).sign() * is_focus.any(2, keepdim=True),
    ]
    return (torch.stack(features, dim=1) * has_number[:, None]).flatten(1, 2).mT


class ValueScorer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.recency = nn.Embedding(len(SOURCES) * _RECENCIES * 2, WIDTH)
        self.age = nn.Embedding(_AGES, WIDTH)
        nn.init.zeros_(self.age.weight)
        self.from_query = nn.Linear(width, WIDTH)
        self.unsaid = nn.Linear(width, WIDTH)
        self.any_hole = nn.Parameter(torch.randn(WIDTH) * 0.1)

    def forward(
        self, query: Tensor, batch: Batch, tables: Tables, embed: Embeddings
    ) -> tuple[Tensor, Tensor]:
        """[N, placeholders, 1 + mentions], by each value's best mention; and keys [N, mentions]."""
        keys, slots, sources, times = batch.mentions[..., :4].permute(2, 0, 1).contiguous()
        same_slot = ((slots[..., None] == slots[:, None]) & (keys > 0)[:, None]).triu(1)
        later_alike = (same_slot & (sources[..., None] == sources[:, None])).sum(2)
        recency = (sources * _RECENCIES + later_alike.clamp(max=_RECENCIES - 1)) * 2
        age = ((batch.time[:, None] - times + 1) // 2).clamp(0, _AGES - 1)
        when = ((recency + same_slot.any(2)) * _AGES + age).flatten()
        timings = (self.recency.weight[:, None] + self.age.weight).flatten(0, 1)
        words = embed(batch.mentions[..., 4:].flatten(0, 1))
        mentions = (words + timings.index_select(0, when)).unflatten(0, keys.shape)
        mentions = mentions + (mentions + self.from_query(query)[:, None]).relu_()

        wanted = embed(tables.value_words) + self.any_hole
        fits = (tables.value_slots[:, None] == slots[:, None]) & (keys > 0)[:, None]
        scores = (wanted @ mentions.mT).where(fits, IMPOSSIBLE)
        first = (keys[..., None] == keys[:, None]).byte().argmax(2)
        merged = torch.full_like(scores, IMPOSSIBLE)
        merged = merged.scatter_reduce(2, first[:, None].expand_as(scores), scores, "amax")
        is_first = first == torch.arange(keys.shape[1], device=keys.device)
        unsaid = self.unsaid(query) @ wanted.T
        return torch.cat([unsaid[..., None], merged], dim=2), keys * is_first
