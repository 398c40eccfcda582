# Queries for photo_kits.py, all model-labelled and model-translated (German, Japanese).
food:
  colours:
  - {bottleKetchup: red bottle, bottleMusterd: yellow bottle}
  - {shakerPepper: white shaker, shakerSalt: brown shaker}
  - {wineRed: black wine bottle, wineWhite: green wine bottle}
  - {iceCreamScoop: pink and brown ice cream scoop, iceCreamScoopMint: green ice cream scoop}
  - {popsicle: yellow popsicle, popsicleChocolate: pink and brown popsicle}
  - {donut: beige donut, donutChocolate: brown donut}
  lacks: [kiwi fruit, spaghetti, pretzel, lobster, octopus, asparagus, popcorn, peanut, garlic, blueberries,
    toaster, microwave oven, kettle, cheese grater, corkscrew, kitchen scales, apron, refrigerator,
    dining table, colander, police car, bicycle, helicopter, sailing boat, locomotive, elephant, horse,
    spider, penguin, dragon, guitar, piano, trumpet, laptop, headphones, camera, sofa, bunk bed, office
      chair, street lamp, castle, windmill, pine tree, running shoe, wristwatch, umbrella, chainsaw,
    human skeleton, asdfgh, qzx wvk]
  translations:
    apple: [Apfel, りんご]
    avocadoHalf: [halbe Avocado, 半分のアボカド]
    bacon: [Speck, ベーコン]
    banana: [Banane, バナナ]
    barrel: [Fass, 樽]
    bottleKetchup: [Ketchupflasche, ケチャップのボトル]
    bowlSoup: [Schüssel Suppe, スープのボウル]
    broccoli: [Brokkoli, ブロッコリー]
    burger: [Hamburger, ハンバーガー]
    cakeBirthday: [Geburtstagstorte, 誕生日ケーキ]
    carrot: [Karotte, にんじん]
    cheese: [Käse, チーズ]
    cherries: [Kirschen, さくらんぼ]
    chocolate: [Schokolade, チョコレート]
    cookingKnife: [Kochmesser, 包丁]
    corn: [Maiskolben, とうもろこし]
    cuttingBoard: [Schneidebrett, まな板]
    eggplant: [Aubergine, なす]
    fish: [Fisch, 魚]
    fishBones: [Fischgräten, 魚の骨]
    fries: [Pommes frites, フライドポテト]
    fryingPan: [Bratpfanne, フライパン]
    glassWine: [Weinglas, ワイングラス]
    grapes: [Weintrauben, ぶどう]
    lemon: [Zitrone, レモン]
    mushroom: [Pilz, きのこ]
    pear: [Birne, 洋梨]
    pineapple: [Ananas, パイナップル]
    pumpkin: [Kürbis, かぼちゃ]
    strawberry: [Erdbeere, いちご]
furniture:
  colours:
  - {pillow: red pillow, pillowBlue: blue pillow}
  - {pillowLong: red long pillow, pillowBlueLong: blue long pillow}
  - {loungeSofa: red sofa, loungeDesignSofa: blue sofa}
  - {loungeChair: red armchair, loungeDesignChair: blue armchair}
  lacks: [piano, fireplace, grandfather clock, rocking chair, baby crib, vacuum cleaner, ironing board,
    chandelier, hammock, aquarium, printer, telephone, kettle, frying pan, candle, umbrella, curtains,
    wheelchair, sewing machine, billiard table, fire truck, motorcycle, airplane, submarine, tractor,
    giraffe, shark, butterfly, dinosaur, owl, violin, drum kit, pizza, banana, hamburger, pineapple,
    wine glass, sword, rifle, wrench, gear wheel, lighthouse, bridge, palm tree, high heel shoe, helmet,
    astronaut, skateboard, jkljkl, xqv brr]
  translations:
    bathtub: [Badewanne, 浴槽]
    bear: [Bär, くま]
    bedBunk: [Etagenbett, 二段ベッド]
    bedDouble: [Doppelbett, ダブルベッド]
    books: [Bücher, 本]
    ceilingFan: [Deckenventilator, シーリングファン]
    chairDesk: [Schreibtischstuhl, デスクチェア]
    computerKeyboard: [Computertastatur, パソコンのキーボード]
    kitchenFridge: [Kühlschrank, 冷蔵庫]
    kitchenMicrowave: [Mikrowelle, 電子レンジ]
    pottedPlant: [Topfpflanze, 鉢植えの植物]
    stairs: [Treppe, 階段]
    toilet: [Toilette, トイレ]
    trashcan: [Mülleimer, ゴミ箱]
    washer: [Waschmaschine, 洗濯機]
cars:
  colours:
  - {race: red race car, raceFuture: blue race car}
  - {suv: green suv, suvLuxury: yellow suv}
  - {wheelDark: black wheel, wheelDefault: wheel with a white rim}
  - {wheelTractorDarkFront: black wheel, wheelTractorFront: wheel with a yellow rim}
  lacks: [bicycle, motorcycle, school bus, airplane, helicopter, sailing boat, locomotive, army tank,
    tower crane, scooter, traffic light, traffic cone, fuel pump, road sign, garage, rocket, submarine,
    horse carriage, hot air balloon, skateboard, cow, dog, eagle, snake, whale, apple, pizza, coffee
      cup, cake, carrot, armchair, bed, bookcase, toilet, desk lamp, guitar, saxophone, television,
    keyboard, hammer, sword, key, church, oak tree, rose, boot, crown, soldier, zzzqq, mnbvc]
  translations:
    ambulance: [Krankenwagen, 救急車]
    firetruck: [Feuerwehrauto, 消防車]
    garbageTruck: [Müllwagen, ゴミ収集車]
    police: [Polizeiauto, パトカー]
    tractor: [Traktor, トラクター]
restaurant:
  colours:
  - {ketchup: red bottle, mustard: yellow bottle}
  - {door_A: green door, door_B: brown door}
  - {chair_A: orange chair, chair_B: brown chair}
  - {jar_A_large: jar with a blue lid, jar_B_large: jar with a grey lid}
  lacks: [pizza, sushi, banana, ice cream, birthday cake, wine glass, coffee machine, cash register,
    fork, toaster, croissant, lobster, pineapple, teapot, blender, chandelier, sofa, chef, doughnut,
    french fries, taxi, bicycle, airplane, ship, excavator, lion, rabbit, parrot, turtle, crocodile,
    harp, guitar, laptop, game controller, binoculars, bed, bathtub, toilet, tent, skyscraper, cactus,
    sunflower, sneaker, backpack, sunglasses, axe, robot, football, lkjhgf, wqpz]
scans:
  colours:
  - {a_cups: orange cup, b_cups: blue cup}
  - {apple: red fruit, lemon: yellow fruit, orange: orange fruit, peach: yellow and red fruit}
  - {baseball: white ball, tennis_ball: green ball}
  - {cracker_box: red box, sugar_box: yellow and white box}
