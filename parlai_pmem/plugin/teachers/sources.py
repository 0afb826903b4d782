"""Where the slot-tagging corpora are published, with the SHA-256 of each file."""

from parlai_pmem.plugin.teachers.download import Pinned


def _pinned(repository: str, commit_and_folder: str, hashes: dict[str, str]) -> list[Pinned]:
    folder = f"https://raw.githubusercontent.com/{repository}/{commit_and_folder}"
    return [Pinned(f"{folder}/{name}", name, sha256) for name, sha256 in hashes.items()]


SGD = _pinned(
    "google-research-datasets/dstc8-schema-guided-dialogue",
    "bad1df75cc4eb3e7cb0ace4b7fd127d5f8ef2c75/train",
    {
        "dialogues_001.json": "105a6b009a6a76ace21f9089553f8ce8639825498e01fcd263aa0245ed231e94",
        "dialogues_002.json": "d8719de3dfa32bd24689077ae97b81f159e36fd8b98b11899cf29f40c2655490",
        "dialogues_003.json": "75fdc601e9766e758fcd9a3af7074fd3cf76781a5bd0d07f51b967ddec163f77",
        "dialogues_004.json": "dbf677a3a71c8e6c8e17e45555f74a652aec654dda84bd485f272e52b44d0b1b",
        "dialogues_005.json": "b0e672efdf2a400a8ed197f19a2ec3c566cc5cb1b3f165c08d35b28ee4d19234",
        "dialogues_006.json": "2af887b90bef30c5a191adcdbcefb6c7033f868bad5beccd250652e9dccc716b",
        "dialogues_007.json": "4dbb05747bfafa44c227b26de6abd02393ced06213762260fda03cf8204f3627",
        "dialogues_008.json": "3c8ca4cb1c1fb382ae62d6b9caa8a9a1473ff18444375c725678a99238ac7fe1",
        "dialogues_009.json": "ce268f35dfb5bbc04fb5f8e0b2fe29f72a081b2c0345f592f0a0138df5bd5c60",
        "dialogues_010.json": "9ed8d575aebf06e5c00fd27777bba4921d28435fbd8353ee50a875b3ec9f4636",
        "dialogues_011.json": "0bc720ec438b810b46c029d0b8b6a5969c66e8fcbfc3a110609a1cc4984e0897",
        "dialogues_012.json": "221d0ddae244452210a9cef85ebcb7e2a85a0f904b954e8aa45391af7f1c2761",
        "dialogues_013.json": "d4b26b22a4a700eeacf90f00b6e56b59c4a830440cdb679605a010a8e566c42c",
        "dialogues_014.json": "68e683d42c593571dab92240ecb911f1462c652a7fbea724c59a7cc6af12d597",
        "dialogues_015.json": "7fc8213b0119b654bdc07e9c20494851955b46863c98951cc3928e98f9b65e7f",
        "dialogues_016.json": "3ca9ee7e2c26e8197f6a9bd7e1038f92be8b2f40a92ae9be423ae0e51c0df276",
        "dialogues_017.json": "05d6c8f07cf21c68aa852a418ba1f994bd7b3f12a7988592581bb6c27778022f",
        "dialogues_018.json": "9cf502c5d879593bdf8258943e9883bfd6be6d1add68514b3f3c9efe74e08538",
        "dialogues_019.json": "7838258baec9973d035fa144a9203ece50a271409f008c87f3b10632dd9751c8",
        "dialogues_020.json": "7c013522a822cee336731967f0c70c363a5776514d2be7be3067936e9880be79",
        "dialogues_021.json": "a844b26dda6983ac5b2e2f106da2c8ea1a91b01be4ace51fa422e71f7c8e917c",
        "dialogues_022.json": "2e14a40b7f40536622ef76bbe94f3d9f299fbeb96fea97d6e9d4968381bc2433",
        "dialogues_023.json": "f67dda67ac000915fd11355a77fabca09f0c22c1e38fd5208adbb9d183995bb1",
        "dialogues_024.json": "837bbb4caea799a9f8d4ca847c3d7b99c28fee7c9dfb3d6ddcccd8baead78187",
        "dialogues_025.json": "2767fc1b342423893618536305be798df79a39eff6f2f5d01b82f659af45526e",
        "dialogues_026.json": "9036daddec8d0fc915c0c66361d4fb89ff2079d2087a168b1391e62172b60e7e",
        "dialogues_027.json": "96f001df3bed705a4d18ba33250d31ef9539cbb1c0edc3a254d872d33a1d0f5f",
        "dialogues_028.json": "afae741e906994328ca72f7f3cdbdf2df6d2f15f6f9eff13632c05710e6036cd",
        "dialogues_029.json": "c59f60c843542ef3182fe01a41b234d9f984727bc96d7c4eb2c8c42de5bb6288",
        "dialogues_030.json": "7a018e32d11ec669c50fb05038beed3d82451b3bd5b795b130c53139efb046f4",
        "dialogues_031.json": "c8572b61932dd9940b2b85b5a4fe09dfe37bc18d0722995d3ea8815659b89fb6",
        "dialogues_032.json": "b807d2b3f9b8205a9bbdb837721e1afd1bb9495f58e83814ad26455137b520de",
        "dialogues_033.json": "51f19bb05874b15942be6ac4de5fba1df338a0fb31aa4f2220d08146fb7a62ac",
        "dialogues_034.json": "ec85c0f32ab69545e58a8807ff27accb7604160829d88ca54b55e4aae71a765b",
        "dialogues_035.json": "08d0ef09e66a2d975db1040041222568dbde22fa24cd0d4952e8d1a9f0a687f4",
        "dialogues_036.json": "e10af0ab45719dd4ef5322f5e3e47c477f4c5e42cbaf6a49724af093cafca19a",
        "dialogues_037.json": "2b0a7e988a33861633b42e818234194602218ef645a2c97b29c17ae2da9b8a94",
        "dialogues_038.json": "474f8a96a520c7f1827648421f24db4ecc764121b30f124807bbca092a4168b9",
        "dialogues_039.json": "6eb7f245812d7040157a1edfaca8db0e699dcf9d71b525fdc06a3ecb7c647d2b",
        "dialogues_040.json": "ff862768cb4e71da20fbd6bf70c06ccf38b75e3759a13463ffb99e523aec637a",
        "dialogues_041.json": "43dce366cf7a6a4f729f2bc29f227837a86a97327ee2865eece282eeb3d268b2",
        "dialogues_042.json": "cbaa6a8cf8a61c452177b6f7471be06c3d7440a0e2b19fbc72da18cf1be70b1c",
        "dialogues_043.json": "0d24263d30ec36c5ec0c3e37961aa52185823bf51e53e5fc0d9c17f018b467cd",
    },
)

RESTAURANTS_8K = _pinned(
    "PolyAI-LDN/task-specific-datasets",
    "57ec275d8078af65b7731c2a98be812d844a6d6b/span_extraction/restaurant8k",
    {
        "test.json": "31dbbb2fa36319f9f1f2c3ed441619ebf6e081f82aefd484b98caf86cd826ab0",
        "train_0.json": "90cb03e1cdd3ee141829605955a54d946308e1558250ca1e7413f260443bc6a4",
        "train_1.json": "c803c1e0116af892ae52cbe9b65e39f679eec462543873f1f810efe8e7e34fa2",
        "train_2.json": "f83a3f5f6bc50b34a17190e47d9ade8ee1ec5514b3aae13360a09c858a7c2258",
        "train_3.json": "9eb9d0cfd4de0a73c702cb1f199bcac121966d19bdad31ed0d5aaae13fdd6fe3",
        "train_4.json": "1959426e8f9208b8f182c7700903f5539f4c61e01efb5e945e5567fee6367c00",
        "train_5.json": "fe61ffbe16783a2e8452fce408c48e4e9dde58040345d47e231e49ca76664224",
        "train_6.json": "fbf52db69d756d6b249f00ff3a333447f6dda84c9d52f503b4700172130fc567",
        "train_7.json": "575f4a992a9c774c103566aabb32855b148a633fdabb8985db7a09b9de9fb820",
        "train_8.json": "46b18c7a12e30fce22b92e1a48b10a043e7f3f571484b18997f5a3faf4dc321e",
    },
)

SIM_M = _pinned(
    "google-research-datasets/simulated-dialogue",
    "9c5752ffa60d00c58efe52ce2ec6a29f2c2bb47b/sim-M",
    {
        "dev.json": "5afd669f6049c658f5abcc2e1c192d54565dfb2f639a16196e0176e0af28b2c8",
        "test.json": "ec663a1f94b005d4f0a83fd7b83b242785b976bf9613a3eea2b6e10ac1a6b894",
        "train.json": "241086da5a732de470a7b7f899cd27a84648fd31d9d33159ef00ef3c3c831ea9",
    },
)
